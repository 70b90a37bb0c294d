// A sum of products of dims. Unlike a Dim, it can grow as long as a model is.
#pragma once

#include <map>
#include <string>

#include "ir/type.h"

namespace tensoropt {

// The size at which amounts are ranked, where dims are dynamic.
inline constexpr int64_t kUsualSize = 64;

// The product with each symbol at `size`, or at its least if that is more.
double estimate_product(std::span<const Dim> factors, int64_t size = kUsualSize);

class Amount {
 public:
  Amount() = default;
  // No factor may be unknown.
  explicit Amount(const Shape& factors);

  void add(const Amount& other);

  // Nothing if it depends on a dim, or is too large.
  std::optional<int64_t> number() const;
  // In the syntax of dims.
  std::string expression() const;
  double estimate() const { return estimate_; }

 private:
  struct ById {
    bool operator()(Dim a, Dim b) const;
  };

  std::vector<Dim> sums() const;

  // How often each was added.
  std::map<Dim, int64_t, ById> products_;
  // The same for those that are too long to multiply out.
  std::map<std::string, int64_t> long_products_;
  double estimate_ = 0;
};

}  // namespace tensoropt
