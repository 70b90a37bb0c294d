#include "cmd/inspect/amount.h"

#include <algorithm>

#include "ir/dim/expr.h"
#include "ir/dim/syntax.h"
#include "support/text.h"

namespace tensoropt {

double estimate_product(std::span<const Dim> factors, int64_t size) {
  const auto usual = [&](Dim symbol) {
    const Range range = bounds(symbol);
    return Dim(std::max(range.low, std::min(size, range.high)));
  };
  double product = 1;
  for (const Dim factor : factors) {
    const Dim value = factor.is_symbolic() ? substitute(factor, usual) : factor;
    product *= static_cast<double>(value.is_constant() ? std::max<int64_t>(value.value(), 0) : size);
  }
  return product;
}

bool Amount::ById::operator()(Dim a, Dim b) const {
  const auto key = [](Dim dim) {
    return std::pair(dim.is_constant(), dim.is_constant() ? dim.value() : dim.expr().id);
  };
  return key(a) < key(b);
}

Amount::Amount(const Shape& factors) {
  Shape resolved;
  std::ranges::transform(factors, std::back_inserter(resolved), resolve);
  estimate_ = estimate_product(resolved);
  if (const Dim product = element_count(resolved); !product.is_unknown()) {
    products_[product] = 1;
    return;
  }
  std::vector<std::string> parts;
  for (const Dim factor : resolved) {
    const std::string text = to_string(factor);
    parts.push_back(factor.is_constant() || is_identifier(text) ? text : cat('(', text, ')'));
  }
  long_products_[join(parts, "*")] = 1;
}

void Amount::add(const Amount& other) {
  for (const auto& [product, times] : other.products_) products_[product] += times;
  for (const auto& [product, times] : other.long_products_) long_products_[product] += times;
  estimate_ += other.estimate_;
}

// As few as the bound on a Dim's length allows.
std::vector<Dim> Amount::sums() const {
  std::vector<Dim> sums{0};
  for (const auto& [product, times] : products_) {
    const Dim all = product * times;
    if (all.is_unknown()) {
      sums.insert(sums.end(), static_cast<size_t>(times), product);
    } else if (const Dim sum = sums.back() + all; !sum.is_unknown()) {
      sums.back() = sum;
    } else {
      sums.push_back(all);
    }
  }
  return sums;
}

std::optional<int64_t> Amount::number() const {
  const std::vector<Dim> all = sums();
  return long_products_.empty() && all.size() == 1 && all[0].is_constant() ? std::optional(all[0].value())
                                                                           : std::nullopt;
}

std::string Amount::expression() const {
  std::vector<std::string> parts;
  for (const auto& [product, times] : long_products_) parts.push_back(times == 1 ? product : cat(times, '*', product));
  for (const Dim sum : sums()) {
    const std::string text = to_string(sum);
    if (!sum.is(0)) parts.push_back(!parts.empty() && text.starts_with('-') ? cat('(', text, ')') : text);
  }
  return parts.empty() ? "0" : join(parts, " + ");
}

}  // namespace tensoropt
