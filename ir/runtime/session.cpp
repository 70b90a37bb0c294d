#include "ir/runtime/session.h"

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <filesystem>
#include <mutex>

#include "support/errors.h"
#include "support/program.h"
#include "support/system.h"
#include "support/text.h"

namespace tensoropt {
namespace {

// A packaged program has the library beside it; a built one, where the build found it.
void* entry_point() {
  return load_function({installation_folder() / "lib" / kRuntimeLibrary, TENSOROPT_ONNXRUNTIME, kRuntimeLibrary},
                       "OrtGetApiBase", "install tensoropt again");
}

Ort::Env& environment() {
  // Never destroyed: tensors that it allocated may outlive every session.
  static Ort::Env* const kEnvironment = [] {
    const auto get_base = reinterpret_cast<const OrtApiBase* (*)()>(entry_point());
    const OrtApi* api = get_base != nullptr ? get_base()->GetApi(ORT_API_VERSION) : nullptr;
    if (api == nullptr) throw InputError("the ONNX Runtime library is too old; install tensoropt again");
    Ort::InitApi(api);
    return new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "tensoropt");
  }();
  return *kEnvironment;
}

Ort::SessionOptions session_options(Session::Optimizations optimizations) {
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(optimizations == Session::Optimizations::kOn ? ORT_ENABLE_ALL : ORT_DISABLE_ALL);
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1);
  options.DisableCpuMemArena().DisableMemPattern().SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  options.AddConfigEntry("session.disable_prepacking", "1");
  return options;
}

// The runtime's interface lacks float8e8m0, and so numbers the types after it otherwise than ONNX does.
ONNXTensorElementDataType to_runtime(ElemType elem) {
  if (elem == ElemType::kUint2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2;
  if (elem == ElemType::kInt2) return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2;
  if (elem < ElemType::kUndefined || elem > ElemType::kFloat4E2M1) throw RunError(cat("it has no type ", elem));
  return static_cast<ONNXTensorElementDataType>(elem);
}

ElemType from_runtime(ONNXTensorElementDataType elem) {
  if (elem == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT2) return ElemType::kUint2;
  if (elem == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT2) return ElemType::kInt2;
  if (elem > ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT4E2M1) throw RunError("a result is of an unknown type");
  return static_cast<ElemType>(elem);
}

// `loaded` keeps alive the bytes that the value points to.
Ort::Value to_runtime(const RunValue& value, std::vector<Blob>& loaded) {
  if (value.kind == TypeKind::kSequence || value.kind == TypeKind::kMap) {
    std::vector<Ort::Value> members;
    for (const RunValue& member : value.members) members.push_back(to_runtime(member, loaded));
    return value.kind == TypeKind::kMap ? Ort::Value::CreateMap(members.at(0), members.at(1))
                                        : Ort::Value::CreateSequence(members);
  }
  const Tensor& tensor = value.tensor;
  const auto elem = to_runtime(tensor.elem);
  if (tensor.elem == ElemType::kString || tensor.count() == 0) {
    Ort::Value result =
        Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), tensor.dims.data(), tensor.dims.size(), elem);
    const std::vector<std::string> strings = tensor.count() > 0 ? tensor.strings() : std::vector<std::string>();
    for (size_t i = 0; i < strings.size(); ++i)
      strings[i].copy(result.GetResizedStringTensorElementBuffer(i, strings[i].size()), strings[i].size());
    return result;
  }
  Blob bytes = tensor.bytes().load();
  // A range of a file can start anywhere, and kernels assume aligned elements.
  if (reinterpret_cast<uintptr_t>(bytes.view().data()) % alignof(int64_t) != 0) bytes = Blob(std::string(bytes.view()));
  loaded.push_back(bytes);
  return Ort::Value::CreateTensor(Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeCPU),
                                  const_cast<char*>(bytes.view().data()), bytes.size(), tensor.dims.data(),
                                  tensor.dims.size(), elem);
}

// `loaded` is the inputs' memory, which an output may share.
RunValue from_runtime(Ort::Value value, const std::vector<Blob>& loaded) {
  RunValue result;
  if (value == nullptr || !value.HasValue()) return {.kind = TypeKind::kOptional};
  if (value.IsSparseTensor()) throw RunError("a result is a sparse tensor");
  if (!value.IsTensor()) {
    result.kind = value.GetTypeInfo().GetONNXType() == ONNX_TYPE_MAP ? TypeKind::kMap : TypeKind::kSequence;
    for (size_t i = 0; i < value.GetCount(); ++i) {
      result.members.push_back(
          from_runtime(value.GetValue(static_cast<int>(i), Ort::AllocatorWithDefaultOptions()), loaded));
    }
    return result;
  }
  const auto info = value.GetTensorTypeAndShapeInfo();
  const auto elem = from_runtime(info.GetElementType());
  if (elem == ElemType::kString) {
    std::vector<std::string> strings(info.GetElementCount());
    for (size_t i = 0; i < strings.size(); ++i) strings[i] = value.GetStringTensorElement(i);
    result.tensor = Tensor::from_strings(info.GetShape(), strings);
    return result;
  }
  const std::string_view bytes(static_cast<const char*>(value.GetTensorRawData()),
                               packed_size(elem, static_cast<int64_t>(info.GetElementCount())));
  const auto shared = std::ranges::find(loaded, bytes.data(), [](const Blob& blob) { return blob.view().data(); });
  const bool borrowed = shared != loaded.end() || bytes.size() < (1U << 16);
  result.tensor = Tensor::from_bytes(
      elem, info.GetShape(),
      borrowed ? Blob(std::string(bytes)) : Blob(bytes, std::make_shared<Ort::Value>(std::move(value))));
  return result;
}

}  // namespace

struct Session::State {
  Ort::Session session;
  std::vector<std::string> output_names = session.GetOutputNames();
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Session Session::from_file(const std::string& path, Optimizations optimizations) try {
  const Ort::Env& env = environment();
  return Session(std::make_unique<State>(Ort::Session(env, path.c_str(), session_options(optimizations))));
} catch (const Ort::Exception& error) {
  throw RunError(error.what());
}

Session Session::from_bytes(std::string_view bytes, Optimizations optimizations) try {
  const Ort::Env& env = environment();
  return Session(
      std::make_unique<State>(Ort::Session(env, bytes.data(), bytes.size(), session_options(optimizations))));
} catch (const Ort::Exception& error) {
  throw RunError(error.what());
}

const std::vector<std::string>& Session::output_names() const { return state_->output_names; }

std::vector<RunValue> Session::run(const Feed& feed) try {
  std::vector<Blob> loaded;
  std::vector<const char*> input_names;
  std::vector<Ort::Value> inputs;
  for (const auto& [name, value] : feed) {
    if (value.kind == TypeKind::kOptional) continue;
    input_names.push_back(name.c_str());
    inputs.push_back(to_runtime(value, loaded));
  }
  std::vector<const char*> wanted;
  for (const std::string& name : output_names()) wanted.push_back(name.c_str());
  Ort::RunOptions options;
  options.SetRunLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL);
  std::vector<RunValue> results;
  for (Ort::Value& value :
       state_->session.Run(options, input_names.data(), inputs.data(), inputs.size(), wanted.data(), wanted.size())) {
    results.push_back(from_runtime(std::move(value), loaded));
  }
  return results;
} catch (const Ort::Exception& error) {
  throw RunError(error.what());
}

void warm_up_runtime() {
  // An Identity from the float tensor x to y, at opset 13.
  constexpr std::string_view kSmallest =
      "\x08\x08\x42\x02\x10\x0d\x3a\x25\x0a\x10\x0a\x01x\x12\x01y\x22\x08Identity\x12\x01g"
      "\x5a\x09\x0a\x01x\x12\x04\x0a\x02\x08\x01\x62\x03\x0a\x01y";
  static std::once_flag once;
  std::call_once(once, [&] { Session::from_bytes(kSmallest); });
}

std::string runtime_version() { return cat("1.", ORT_API_VERSION); }

}  // namespace tensoropt
