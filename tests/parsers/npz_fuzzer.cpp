// An archive, or one array: the archive's checksums would keep a fuzzer from the arrays inside.
#include "ir/runtime/npy.h"
#include "ir/runtime/npz.h"
#include "tests/parsers/fuzzer.h"

namespace tensoropt::fuzz {
namespace {

void check_whole(const Tensor& tensor) {
  if (tensor.elem == ElemType::kString)
    expect(std::ssize(tensor.strings()) == tensor.count(), "an array's strings do not fit its dims");
  if (is_number(tensor.elem))
    expect(std::ssize(tensor.doubles()) == tensor.count(), "an array's numbers do not fit its dims");
}

}  // namespace

void fuzz_one(std::string_view bytes) {
  if (bytes.starts_with('\x93')) return check_whole(parse_npy(bytes));
  for (const auto& [name, array] : parse_npz(bytes)) check_whole(array.tensor);
}

}  // namespace tensoropt::fuzz
