#include "backends/judge.h"

#include "ir/runtime/compare.h"
#include "support/text.h"

namespace tensoropt {
namespace {

std::string mismatch(const Tensor& wanted, const Tensor& got) {
  const auto without_ones = [](Ints dims) {
    std::erase(dims, 1);
    return dims;
  };
  if (wanted.dims.size() < 2 ? without_ones(wanted.dims) != without_ones(got.dims) : wanted.dims != got.dims)
    return cat("wrong shape: [", join(got.dims, ","), "] for [", join(wanted.dims, ","), ']');
  if (!is_number(got.elem)) return cat("wrong type: ", got.elem);
  const auto as_doubles = [&](const Tensor& tensor) {
    return RunValue{.tensor = Tensor::from_doubles(ElemType::kDouble, wanted.dims, tensor.doubles())};
  };
  const Tolerance tolerance = wanted.elem == ElemType::kFloat16 ? Tolerance{2e-2, 1e-2} : Tolerance{1e-3, 1e-4};
  return compare_values(as_doubles(wanted), as_doubles(got), tolerance).mismatch.empty() ? "" : "wrong values";
}

}  // namespace

std::string judge(Backend& backend, const Model& model, const std::string& path, const Feed& inputs,
                  const std::vector<RunValue>& wanted) try {
  const std::vector<RunValue> got = backend.load(model, path)->run(inputs);
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (std::string problem = mismatch(wanted[i].tensor, got[i].tensor); !problem.empty()) return problem;
  }
  return "";
} catch (const RunError& error) {
  return error.what();
}

}  // namespace tensoropt
