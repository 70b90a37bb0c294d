#include "backends/diagnose/lab.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "backends/diagnose/agreement.h"
#include "ir/onnx/read.h"
#include "ir/onnx/write.h"
#include "ir/runtime/npz_writer.h"
#include "support/errors.h"
#include "support/hash.h"
#include "support/text.h"

namespace tensoropt::diagnosis {
namespace {

constexpr int64_t kPlainOpset = 13;
constexpr int64_t kPlainIrVersion = 7;

std::string text_of(const Tensor& tensor) {
  return cat(tensor.elem, tensor.dims.empty() ? "" : cat('[', join(tensor.dims, ","), ']'));
}

Tensor counting(ElemType elem, Ints dims) {
  std::vector<double> values(static_cast<size_t>(*checked_count(dims)));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = is_float(elem) ? 1.0003 + static_cast<double>(i) / 7 : static_cast<double>((i + 1) % 2);
  return Tensor::from_doubles(elem, std::move(dims), values);
}

// y = `formula`, of the input x.
std::optional<Specimen> tiny(const Tensor& x, const std::string& formula, int64_t opset = kPlainOpset,
                             int64_t ir_version = kPlainIrVersion) {
  return completed(parse_model_text(cat("<ir_version: ", ir_version, ", opset_import: [\"\" : ", opset, "]> plain (",
                                        text_of(x), " x) => (y) { y = ", formula, " }")),
                   {{"x", {.tensor = x}}});
}

// Ranks 2 to 4 are alike to every backend.
std::tuple<ElemType, size_t, bool> kind_of(const Tensor& tensor, bool is_output) {
  const size_t rank = tensor.dims.size();
  return {tensor.elem, rank >= 2 && rank <= 4 ? 2 : rank, is_output};
}

}  // namespace

Lab::Lab(Settings settings)
    : settings_(std::move(settings)),
      backend_(settings_.backend.command, settings_.backend.serves, settings_.seconds, folder_.path_of(".")),
      share_(settings_.rtol.value_or(settings_.backend.computes_in_half ? kHalfShare : kFloatShare)) {}

// A hang costs its whole limit each time, so parts get one that follows from the runs that ended.
double Lab::patience() const {
  constexpr double kLeast = 2;
  constexpr double kMargin = 6;
  return slowest_pass_ == 0 ? settings_.seconds
                            : std::min(settings_.seconds, std::max(kLeast, kMargin * slowest_pass_));
}

Lab::Answer Lab::ask(const Specimen& specimen, std::string_view purpose, double seconds, bool may_recall) {
  constexpr uint64_t kWorthKeeping = 1 << 20;
  const StagedModel staged(*specimen.model, "");
  const uint64_t key = hash_combine(std::hash<std::string_view>()(Blob::map_file(staged.path()).view()),
                                    std::hash<std::string>()(encode_npz(specimen.inputs)));
  if (const auto known = answers_.find(key); may_recall && known != answers_.end()) return known->second;
  if (runs_ >= settings_.most_runs) throw OutOfRuns();
  if (settings_.on_run) settings_.on_run(runs_ + 1, std::string(purpose));
  ++runs_;
  Answer answer;
  const auto start = std::chrono::steady_clock::now();
  backend_.set_time_limit(seconds);
  try {
    answer.results = backend_.load(*specimen.model, staged.path())->run(specimen.inputs);
  } catch (const RunError& error) {
    answer.failure = error.what();
  }
  if (!answer.failure.starts_with("timeout"))
    slowest_pass_ =
        std::max(slowest_pass_, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  uint64_t size = 0;
  for (const RunValue& result : answer.results) size += result.tensor.byte_size();
  if (size <= kWorthKeeping && staged.data_name().empty()) answers_[key] = answer;
  return answer;
}

Symptom Lab::judge(const Specimen& specimen, Answer answer, double allowance) const {
  if (!answer.failure.empty())
    return {answer.failure.starts_with("crash") ? "crash" : (answer.failure.starts_with("timeout") ? "hang" : "error"),
            answer.failure};
  const Disagreement found = disagreement(specimen, answer.results, share_ * strictness_ + allowance,
                                          std::max(settings_.atol.value_or(0), allowance));
  return {found.text.empty() ? "" : "wrong", found.text, found.size, std::move(answer.results)};
}

Symptom Lab::run(const Specimen& specimen, std::string_view purpose) {
  return judge(specimen, ask(specimen, purpose, patience(), true));
}

Symptom Lab::run_whole(const Specimen& specimen, double allowance) {
  const Answer answer = ask(specimen, "the whole model", settings_.seconds, true);
  // It may have been judged by a precision that the backend does not have.
  if (judge(specimen, answer, allowance)) check_runner();
  return judge(specimen, answer, allowance);
}

bool Lab::recurs(const Specimen& specimen) {
  constexpr double kMorePatience = 3;
  return static_cast<bool>(
      judge(specimen, ask(specimen, "the same again", std::min(settings_.seconds, kMorePatience * patience()), false)));
}

bool Lab::runs_plain_model(int64_t opset, int64_t ir_version, bool is_dynamic) {
  return std::ranges::any_of(std::array{"Add(x, x)", "Relu(x)"}, [&](const char* formula) {
    const std::optional<Specimen> plain = tiny(counting(ElemType::kFloat, {1, 2, 3, 4}), formula, opset, ir_version);
    if (plain && is_dynamic)
      (*plain->model->graph.inputs()[0]->declared->type->shape)[0] =
          (*plain->model->graph.output_infos[0].type->shape)[0] = {.name = "N"};
    return plain && ask(*plain, "a plain model", settings_.seconds, true).failure.empty();
  });
}

void Lab::check_runner() {
  if (std::exchange(is_checked_, true)) return;
  std::string problem;
  for (const int64_t opset : {kPlainOpset, int64_t{9}, int64_t{18}}) {
    for (const char* formula : {"Add(x, x)", "Relu(x)"}) {
      const Specimen plain =
          tiny(counting(ElemType::kFloat, {1, 2, 3, 4}), formula, opset, opset < kPlainOpset ? 4 : kPlainIrVersion)
              .value();
      const Answer answer = ask(plain, "a plain model", settings_.seconds, true);
      problem = answer.failure.empty() ? disagreement(plain, answer.results, kHalfShare).text : answer.failure;
      if (!problem.empty()) continue;
      constexpr double kFloatRounding = 1e-5;
      if (!settings_.rtol && !disagreement(plain, answer.results, kFloatRounding).text.empty()) share_ = kHalfShare;
      return;
    }
    if (problem.starts_with("timeout")) break;
  }
  throw InputError("the backend fails even on a plain Add and a plain Relu, so nothing can be learned: " +
                   printable(problem));
}

bool Lab::is_known_not_to_carry(const Tensor& tensor, bool is_output) const {
  const auto known = carried_.find(kind_of(tensor, is_output));
  return !is_number(tensor.elem) || tensor.elem == ElemType::kBfloat16 || (known != carried_.end() && !known->second);
}

bool Lab::carries(const Tensor& tensor, bool is_output) {
  const auto kind = kind_of(tensor, is_output);
  if (is_known_not_to_carry(tensor, is_output)) return false;
  if (carried_.contains(kind) || (tensor.elem == ElemType::kFloat && std::get<1>(kind) == 2)) return true;
  Ints dims(std::get<1>(kind), 2);
  const bool is_plain = tensor.elem == ElemType::kFloat;
  const Tensor own = counting(tensor.elem, dims);
  // Either operator may be a fault itself.
  const std::array controls{is_plain ? tiny(own, "Add(x, x)")
                                     : tiny(is_output ? counting(ElemType::kFloat, dims) : own,
                                            cat("Cast<to = ", is_output ? static_cast<int>(tensor.elem) : 1, ">(x)")),
                            tiny(own, is_plain ? "Relu(x)" : (tensor.elem == ElemType::kBool ? "Not(x)" : "Abs(x)"))};
  return carried_[kind] = std::ranges::any_of(controls, [&](const auto& control) {
           return control && !run(*control, cat(is_output ? "an output of " : "an input of ", text_of(own)));
         });
}

}  // namespace tensoropt::diagnosis
