#include "passes/legalize/rank_forms.h"

#include <algorithm>

#include "ir/node_queries.h"
#include "passes/legalize/regrouping.h"
#include "passes/rewrite/rewriter.h"

namespace tensoropt {
namespace {

// The roles of axes: see Regrouping. The low numbers are left for sets of stretched operands.
constexpr int64_t kPassive = 0;
int64_t own_role(size_t axis) { return (int64_t{1} << 62) + static_cast<int64_t>(axis); }

Attributes with(Attributes attributes, Attribute changed) {
  std::erase_if(attributes, [&](const Attribute& attribute) { return attribute.name == changed.name; });
  attributes.push_back(std::move(changed));
  return attributes;
}

class RankForm {
 public:
  RankForm(const Node& node, size_t min_rank, size_t max_rank, Builder& builder)
      : node_(node), min_rank_(min_rank), max_rank_(max_rank), builder_(builder), inputs_(node.inputs()) {}

  Node* emit() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (is_data(i) && !inputs_[i]->has_shape()) return nullptr;
    }
    if (!is_data(0) || predates_broadcasting(node_.op, node_.version())) return nullptr;
    if (node_.role(0) == Role::kBatch) return matrix_product();
    if (has_trait(node_.op, kElementwise)) return elementwise();
    if (node_.op == Op::Expand) return expand();
    if (shape().empty()) return nullptr;
    if (has_trait(node_.op, kReduction)) return reduction();
    switch (node_.op) {
      case Op::Transpose: return transpose();
      case Op::Softmax:
      case Op::LogSoftmax:
      case Op::Hardmax:
      case Op::Concat:
      case Op::Split:
      case Op::Gather:
      case Op::TopK:
      case Op::LpNormalization: return along_axis();
      case Op::CumSum:
      case Op::CumProd: return cumulation();
      case Op::Slice: return slice();
      case Op::Pad: return pad();
      case Op::Tile: return tile();
      case Op::Conv:
      case Op::ConvInteger:
      case Op::ConvTranspose:
      case Op::QLinearConv:
      case Op::AveragePool:
      case Op::LpPool:
      case Op::MaxPool:
      case Op::GlobalAveragePool:
      case Op::GlobalLpPool:
      case Op::GlobalMaxPool:
      case Op::BatchNormalization:
      case Op::InstanceNormalization:
      case Op::LRN: return with_more_spatial_axes();
      default: return nullptr;
    }
  }

 private:
  bool is_data(size_t index) const {
    return index < inputs_.size() && inputs_[index] != nullptr && carries_data(node_.role(index));
  }
  const Shape& shape() const { return node_.input(0).shape(); }

  // `growth` is how much higher the result's rank is than the frame's.
  bool plan(const Shape& frame, const Ints& roles, size_t growth = 0) {
    if (max_rank_ <= growth) return false;
    plan_ = frame.size() > max_rank_ - growth ? Regrouping::merged(frame, roles, max_rank_ - growth)
                                              : Regrouping::padded(frame.size(), min_rank_);
    return plan_.has_value();
  }

  // For an operator that works along some axes of its first input and treats the rest alike.
  bool plan_around(const std::vector<bool>& is_active, size_t growth = 0) {
    Ints roles;
    for (size_t axis = 0; axis < shape().size(); ++axis)
      roles.push_back(is_active[axis] ? own_role(axis) : passive_role(axis));
    return plan(shape(), roles, growth) && regroup(0);
  }
  int64_t passive_role(size_t axis) const { return shape()[axis].is(1) ? Regrouping::kAnyRole : kPassive; }

  bool reshape(size_t index, const Shape& to) {
    inputs_[index] = builder_.reshape_to(*inputs_[index], to);
    return inputs_[index] != nullptr;
  }
  bool regroup(size_t index) { return reshape(index, plan_->apply(inputs_[index]->shape())); }
  bool regroup_data(size_t first = 0) {
    for (size_t i = first; i < inputs_.size(); ++i) {
      if (is_data(i) && !regroup(i)) return false;
    }
    return true;
  }

  int64_t new_axis(size_t axis) const { return static_cast<int64_t>(plan_->new_axis(axis)); }
  Node* finish(Attributes attributes) {
    return &builder_.insert(node_.op, inputs_, std::move(attributes), node_.outputs().size());
  }

  // Two axes of a broadcast merge if the same operands stretch along both.
  Ints broadcast_roles(const Shape& result) const {
    constexpr size_t kMostOperands = 60;
    Ints roles;
    for (size_t axis = 0; axis < result.size(); ++axis) {
      int64_t role = kPassive;
      for (size_t i = 0; i < inputs_.size(); ++i) {
        if (!is_data(i)) continue;
        const Dim dim = aligned_dim(inputs_[i]->shape(), axis, result.size());
        if (proven_equal(dim, result[axis])) continue;
        role = dim.is(1) && i < kMostOperands && role < own_role(0) ? role | (int64_t{1} << i) : own_role(axis);
      }
      roles.push_back(result[axis].is(1) ? Regrouping::kAnyRole : role);
    }
    return roles;
  }

  Node* elementwise() {
    const Shape& result = node_.output().shape();
    const auto dims = constant_values(result);
    // Where operands stretch along alternate axes, none merge until the operands are expanded.
    for (size_t i = 0; !plan(result, broadcast_roles(result)); ++i) {
      if (!dims || i == inputs_.size()) return nullptr;
      if (is_data(i) && !element_count(inputs_[i]->shape()).is(1) && !proven_equal(inputs_[i]->shape(), result))
        inputs_[i] = &builder_.emit(Op::Expand, {inputs_[i], &builder_.ints(*dims)});
    }
    return regroup_data() ? finish(node_.attributes) : nullptr;
  }

  Node* expand() {
    const Shape& result = node_.output().shape();
    if (!plan(result, broadcast_roles(result)) || !regroup(0)) return nullptr;
    Shape target = plan_->apply(result);
    for (size_t axis = 0; axis < target.size(); ++axis) {
      const Dim own = aligned_dim(inputs_[0]->shape(), axis, target.size());
      if (!target[axis].is_constant() && proven_equal(target[axis], own)) target[axis] = 1;
    }
    const auto dims = constant_values(target);
    if (!dims) return nullptr;
    inputs_[1] = &builder_.ints(*dims);
    return finish({});
  }

  Node* matrix_product() {
    const size_t right = node_.role(1) == Role::kBatch ? 1 : 3;
    if (!tied_parameters(node_, 0).empty() || !tied_parameters(node_, right).empty()) return nullptr;
    if (shape().size() == 1 && !reshape(0, {1, shape()[0]})) return nullptr;
    if (inputs_[right]->has_rank(1) && !reshape(right, {inputs_[right]->shape()[0], 1})) return nullptr;
    const std::span<const Dim> a = inputs_[0]->shape();
    const std::span<const Dim> b = inputs_[right]->shape();
    Shape result = broadcast(a.first(a.size() - 2), b.first(b.size() - 2));
    result.insert(result.end(), {a[a.size() - 2], b.back()});
    Ints roles = broadcast_roles(result);
    for (size_t axis = result.size() - 2; axis < result.size(); ++axis) roles[axis] = own_role(axis);
    const bool needs_batch = result.size() > max_rank_ || std::min(a.size(), b.size()) < min_rank_;
    if (needs_batch && !(plan(result, roles) && regroup_data())) return nullptr;
    return finish(node_.attributes);
  }

  Node* reduction() {
    const auto reduced = reduced_axes(node_, shape().size());
    if (!reduced || std::ranges::count(*reduced, true) == 0) return nullptr;
    Ints roles;
    for (size_t axis = 0; axis < shape().size(); ++axis)
      roles.push_back((*reduced)[axis] ? own_role(0) : passive_role(axis));
    if (!plan(shape(), roles) || !regroup(0)) return nullptr;
    std::vector<bool> mask(plan_->rank());
    for (const int64_t axis : listed_axes(*reduced)) mask[plan_->new_axis(static_cast<size_t>(axis))] = true;
    const Ints axes = listed_axes(mask);
    const bool keeps_dims = node_.int_attr("keepdims") != 0 || plan_->rank() - axes.size() < min_rank_;
    if (node_.schema->attribute("axis") == nullptr)
      return builder_.reduce(node_.op, *inputs_[0], axes, keeps_dims).producer();
    return finish(with(with(node_.attributes, Attribute::of_int("axis", axes[0])),
                       Attribute::of_int("keepdims", keeps_dims ? 1 : 0)));
  }

  // Axes merge if they are neighbours before and after. An axis' role is the place of its run in the result.
  Node* transpose() {
    auto order = permutation(node_, shape().size());
    if (!order) return nullptr;
    std::erase_if(*order, [&](int64_t axis) { return shape()[static_cast<size_t>(axis)].is(1); });
    Ints sorted = *order;
    std::ranges::sort(sorted);
    Ints roles(shape().size(), Regrouping::kAnyRole);
    int64_t run = 0;
    for (size_t i = 0; i < order->size(); ++i) {
      if (i > 0 && std::ranges::find(sorted, (*order)[i]) != std::ranges::find(sorted, (*order)[i - 1]) + 1) ++run;
      roles[static_cast<size_t>((*order)[i])] = run;
    }
    if (!plan(shape(), roles) || !regroup(0)) return nullptr;
    const Ints runs = plan_->spread(roles, Regrouping::kAnyRole);
    Ints new_order = axis_range(0, runs.size());
    std::ranges::stable_sort(new_order, {}, [&](int64_t axis) { return runs[static_cast<size_t>(axis)]; });
    return finish({Attribute::of_ints("perm", new_order)});
  }

  std::optional<int64_t> plan_around_axis(int64_t written_axis, size_t growth = 0) {
    const auto mask = axis_mask({written_axis}, shape().size());
    if (!mask || !plan_around(*mask, growth)) return std::nullopt;
    return new_axis(*normalize_axis(written_axis, shape().size()));
  }

  Node* along_axis() {
    const size_t growth = std::max(node_.output().rank(), shape().size()) - shape().size();
    const auto axis = plan_around_axis(node_.int_attr("axis"), growth);
    if (!axis || (node_.op == Op::Concat && !regroup_data(1))) return nullptr;
    return finish(with(node_.attributes, Attribute::of_int("axis", *axis)));
  }

  Node* cumulation() {
    const auto written = known_ints(node_.input(1));
    const auto axis = written && written->size() == 1 ? plan_around_axis(written->front()) : std::nullopt;
    if (!axis) return nullptr;
    inputs_[1] = &builder_.scalar(node_.input(1).elem(), static_cast<double>(*axis));
    return finish(node_.attributes);
  }

  Node* slice() {
    const auto slices = slice_axes(node_, shape().size());
    if (!slices) return nullptr;
    std::vector<bool> is_sliced(shape().size());
    for (const SliceAxis& sliced : *slices) is_sliced[sliced.axis] = true;
    if (!plan_around(is_sliced)) return nullptr;
    Ints axes;
    for (const SliceAxis& sliced : *slices) axes.push_back(new_axis(sliced.axis));
    if (node_.version() < 10) return finish(with(node_.attributes, Attribute::of_ints("axes", axes)));
    inputs_.resize(std::max<size_t>(inputs_.size(), 4));
    inputs_[3] = &builder_.ints(axes, node_.input(1).elem());
    return finish({});
  }

  Node* pad() {
    const size_t rank = shape().size();
    const auto written = pad_amounts(node_, rank);
    const auto amounts = written ? constant_values(*written) : std::nullopt;
    if (!amounts) return nullptr;
    std::vector<bool> is_padded;
    for (size_t axis = 0; axis < rank; ++axis)
      is_padded.push_back((*amounts)[axis] != 0 || (*amounts)[rank + axis] != 0);
    if (!plan_around(is_padded)) return nullptr;
    Ints pads = plan_->spread(std::span(*amounts).first(rank), 0);
    std::ranges::copy(plan_->spread(std::span(*amounts).last(rank), 0), std::back_inserter(pads));
    if (node_.version() < 11) return finish(with(node_.attributes, Attribute::of_ints("pads", pads)));
    inputs_.resize(3);
    inputs_[1] = &builder_.ints(pads);
    return finish(node_.attributes);
  }

  Node* tile() {
    const auto repeats = node_.version() >= 6 ? known_ints(node_.input(1)) : std::nullopt;
    if (!repeats || repeats->size() != shape().size()) return nullptr;
    std::vector<bool> is_repeated;
    for (const int64_t count : *repeats) is_repeated.push_back(count != 1);
    if (!plan_around(is_repeated)) return nullptr;
    inputs_[1] = &builder_.ints(plan_->spread(*repeats, 1));
    return finish({});
  }

  // A 1-D convolution is a 2-D one over an image of height 1.
  // The new axes come first: ONNX Runtime's AveragePool miscounts the pads of an axis that an unpadded one follows.
  Node* with_more_spatial_axes() {
    const size_t rank = shape().size();
    if (rank < 2 || rank >= min_rank_ || node_.outputs().size() > 1) return nullptr;
    // Such a BatchNormalization has parameters for each position.
    if (node_.int_attr("spatial", 1) == 0) return nullptr;
    const size_t added = min_rank_ - rank;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (!is_data(i) || !inputs_[i]->has_rank(rank)) continue;
      Shape longer = inputs_[i]->shape();
      longer.insert(longer.begin() + 2, added, 1);
      if (!reshape(i, longer)) return nullptr;
    }
    Attributes attributes = node_.attributes;
    for (Attribute& attribute : attributes) {
      if (attribute.kind != AttrKind::kInts) continue;
      Ints list = attribute.list<Ints>();
      if (attribute.name == "pads") list.insert(list.begin() + std::ssize(list) / 2, added, 0);
      list.insert(list.begin(), added, attribute.name == "pads" || attribute.name == "output_padding" ? 0 : 1);
      attribute.values = std::move(list);
    }
    return finish(std::move(attributes));
  }

  const Node& node_;
  size_t min_rank_;
  size_t max_rank_;
  Builder& builder_;
  Values inputs_;
  std::optional<Regrouping> plan_;
};

}  // namespace

Node* emit_within_ranks(const Node& node, size_t min_rank, size_t max_rank, Builder& builder) {
  return RankForm(node, min_rank, max_rank, builder).emit();
}

}  // namespace tensoropt
