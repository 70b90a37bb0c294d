// RNN, GRU and LSTM, one step at a time.
#include <array>

#include "passes/lower/formulas.h"
#include "passes/lower/loop.h"

namespace tensoropt {
namespace {

// Each is [batch, hidden].
struct State {
  Value* hidden;
  Value* cell;  // null but for an LSTM
};

class Direction {
 public:
  Direction(const Node& node, Builder& b, int64_t index)
      : node_(node),
        b_(b),
        index_(index),
        is_batch_first_(node.int_attr("layout") != 0),
        size_(needed_size(node.input(2), 2)),
        gates_(node.op == Op::LSTM ? 4 : (node.op == Op::GRU ? 3 : 1)),
        is_reversed_(index == 1 || node.string_attr("direction") == "reverse") {
    Value& x = is_batch_first_ ? b.transpose(node.input(0), {1, 0, 2}) : node.input(0);
    steps_ = extent(x, 0);
    batch_ = extent(x, 1);
    recurrence_ = &b.transpose(own(2), {1, 0});
    projected_ = &b.matmul(x, b.transpose(own(1), {1, 0}));
    if (node.optional_input(3) == nullptr) return;
    Value& inner = part(b, own(3), 0, gates_ * size_, 2 * gates_ * size_);
    projected_ = &b.add(*projected_, part(b, own(3), 0, 0, gates_ * size_));
    // That of the last gate is then reset too, so it cannot join the input's.
    if (resets_last()) inner_bias_ = &inner;
    if (!resets_last()) projected_ = &b.add(*projected_, inner);
  }

  // [steps, batch, hidden], then the last state.
  Values unrolled() {
    const int64_t steps = steps_.fixed();
    if (steps == 0) throw Refusal("it has no step");
    limit_nodes(steps * (6 * gates_ + 4));
    const Values inputs = b_.split(*projected_, 0, Ints(steps, 1)).outputs();
    State state = initial();
    Values outputs(steps);
    for (int64_t i = 0; i < steps; ++i) {
      const int64_t time = is_reversed_ ? steps - 1 - i : i;
      outputs[time] = &advance(state, b_.squeeze(*inputs[time], {0}), b_.index(time));
    }
    return finished(reshape(b_, b_.concat(outputs), {steps_, batch_, size_}), state);
  }

  Values looped() {
    // Backends run a Loop badly if at all, so its few nodes must not make it the cheaper.
    b_.draft().surcharge += kMostUnrolledNodes;
    State state = initial();
    Values operands{&steps_.scalar(b_), &b_.scalar(ElemType::kBool, 1), state.hidden};
    if (state.cell != nullptr) operands.push_back(state.cell);
    Value& last = (steps_ - 1).scalar(b_);
    const std::function body = [&](Value& trip, const Values& carried) {
      Value& time = is_reversed_ ? b_.sub(last, trip) : trip;
      State next{carried[0], carried.size() > 1 ? carried[1] : nullptr};
      Value& output = advance(next, b_.gather(*projected_, time, 0), time);
      return next.cell != nullptr ? Values{next.hidden, next.cell, &output} : Values{next.hidden, &output};
    };
    const Node& loop = emit_loop(b_, operands, body);
    Value& outputs = reshape(b_, *loop.outputs().back(), {steps_, batch_, size_});
    return finished(is_reversed_ ? b_.slice(outputs, {-1}, {INT64_MIN}, {0}, {-1}) : outputs,
                    {&loop.output(0), state.cell != nullptr ? &loop.output(1) : nullptr});
  }

 private:
  bool resets_last() const { return node_.int_attr("linear_before_reset") != 0; }
  Value& own(size_t input, int64_t axis = 0) const { return b_.gather(node_.input(input), b_.index(index_), axis); }
  Value& gate(Value& all, int64_t number, int64_t count = 1) const {
    return part(b_, all, rank_of(all) - 1, number * size_, (number + count) * size_);
  }

  State initial() const {
    const auto given = [&](size_t input) {
      return node_.optional_input(input) != nullptr ? &own(input, is_batch_first_ ? 1 : 0)
                                                    : &expand(b_, b_.scalar(projected_->elem(), 0), {batch_, size_});
    };
    return {given(5), node_.op == Op::LSTM ? given(6) : nullptr};
  }

  // A row with no step at all ends in zeros, as in ONNX Runtime.
  Values finished(Value& outputs, const State& state) const {
    Values results{&outputs, state.hidden, state.cell};
    for (size_t i = 1; i < 3 && node_.optional_input(4) != nullptr; ++i) {
      if (results[i] != nullptr)
        results[i] = &b_.where(b_.unsqueeze(b_.greater(node_.input(4), 0), {1}), *results[i], 0);
    }
    return results;
  }

  // The functions that have an alpha or a beta take them from the lists in turn.
  Value& activated(size_t number, Value& x, bool is_clipped = true) const {
    const size_t count = node_.op == Op::LSTM ? 3 : (node_.op == Op::GRU ? 2 : 1);
    const Attribute* listed = node_.attribute("activations");
    Value& bounded = is_clipped && node_.attribute("clip") != nullptr
                         ? b_.clip(x, -node_.float_attr("clip"), node_.float_attr("clip"))
                         : x;
    if (listed == nullptr) return number == 0 && node_.op != Op::RNN ? b_.sigmoid(bounded) : b_.tanh(bounded);
    const auto& names = listed->list<Attribute::Strings>();
    const size_t place = static_cast<size_t>(index_) * count + number;
    if (place >= names.size()) throw Refusal("it lists too few activations");
    const auto parameter = [&](std::string_view attribute, std::initializer_list<std::string_view> takers) {
      const auto takes = [&](const std::string& name) { return std::ranges::count(takers, lowercase(name)) > 0; };
      const auto turn =
          static_cast<size_t>(std::count_if(names.begin(), names.begin() + static_cast<ptrdiff_t>(place), takes));
      const Attribute* values = node_.attribute(attribute);
      if (values == nullptr || turn >= values->list<Attribute::Floats>().size())
        throw Refusal(cat("runtimes differ on the default of its ", attribute));
      return values->list<Attribute::Floats>()[turn];
    };
    const auto alpha = [&] {
      return parameter("activation_alpha",
                       {"affine", "leakyrelu", "thresholdedrelu", "scaledtanh", "hardsigmoid", "elu"});
    };
    const auto beta = [&] { return parameter("activation_beta", {"affine", "scaledtanh", "hardsigmoid"}); };
    const std::string name = lowercase(names[place]);
    if (name == "affine") return b_.add(b_.mul(bounded, alpha()), beta());
    if (name == "scaledtanh") return b_.mul(b_.tanh(b_.mul(bounded, beta())), alpha());
    if (name == "hardsigmoid")
      return b_.emit(Op::HardSigmoid, {&bounded},
                     {Attribute::of_float("alpha", alpha()), Attribute::of_float("beta", beta())});
    for (const Op op : {Op::Relu, Op::Tanh, Op::Sigmoid, Op::Softsign, Op::Softplus}) {
      if (name == lowercase(name_of(op))) return b_.emit(op, {&bounded});
    }
    for (const Op op : {Op::LeakyRelu, Op::ThresholdedRelu, Op::Elu}) {
      if (name == lowercase(name_of(op))) return b_.emit(op, {&bounded}, {Attribute::of_float("alpha", alpha())});
    }
    throw Refusal(cat("its activation ", quote(names[place]), " is not known"));
  }

  // The gates are i, o, f, c, and the peepholes i, o, f.
  State lstm_step(const State& state, Value& input) const {
    const Values sums = b_.split(b_.add(input, b_.matmul(*state.hidden, *recurrence_)), 1, Ints(4, size_)).outputs();
    const auto opening = [&](int64_t number, Value& cell) -> Value& {
      return activated(0, node_.optional_input(7) != nullptr ? b_.add(*sums[number], b_.mul(cell, gate(own(7), number)))
                                                             : *sums[number]);
    };
    Value& admitted = opening(0, *state.cell);
    Value& kept =
        b_.mul(node_.int_attr("input_forget") != 0 ? b_.sub(1, admitted) : opening(2, *state.cell), *state.cell);
    Value& cell = b_.add(kept, b_.mul(admitted, activated(1, *sums[3])));
    Value& shown = opening(1, cell);
    return {&b_.mul(shown, activated(2, cell, false)), &cell};
  }

  // The gates are z, r, h.
  State gru_step(const State& state, Value& input) const {
    Value& old = *state.hidden;
    Value* inner = &b_.matmul(old, resets_last() ? *recurrence_ : gate(*recurrence_, 0, 2));
    if (inner_bias_ != nullptr) inner = &b_.add(*inner, *inner_bias_);
    const Values openings =
        b_.split(activated(0, b_.add(gate(input, 0, 2), gate(*inner, 0, 2))), 1, Ints(2, size_)).outputs();
    Value& reset = resets_last() ? b_.mul(*openings[1], gate(*inner, 2))
                                 : b_.matmul(b_.mul(*openings[1], old), gate(*recurrence_, 2));
    Value& fresh = b_.mul(b_.sub(1, *openings[0]), activated(1, b_.add(gate(input, 2), reset)));
    return {&b_.add(fresh, b_.mul(*openings[0], old)), nullptr};
  }

  // Returns the step's output. Past a row's length that is 0, and its state holds.
  Value& advance(State& state, Value& input, Value& time) const {
    State next = node_.op == Op::LSTM
                     ? lstm_step(state, input)
                     : (node_.op == Op::GRU
                            ? gru_step(state, input)
                            : State{&activated(0, b_.add(input, b_.matmul(*state.hidden, *recurrence_))), nullptr});
    Value* output = next.hidden;
    if (Value* lengths = node_.optional_input(4)) {
      Value& is_live = b_.unsqueeze(b_.less(b_.cast(time, ElemType::kInt32), *lengths), {1});
      output = &b_.where(is_live, *next.hidden, 0);
      next = {&b_.where(is_live, *next.hidden, *state.hidden),
              next.cell != nullptr ? &b_.where(is_live, *next.cell, *state.cell) : nullptr};
    }
    state = next;
    return *output;
  }

  const Node& node_;
  Builder& b_;
  int64_t index_;
  bool is_batch_first_;
  int64_t size_;
  int64_t gates_;
  bool is_reversed_;
  Extent steps_;
  Extent batch_;
  Value* recurrence_;
  Value* projected_;
  Value* inner_bias_ = nullptr;
};

template <Values (Direction::*kRun)()>
Spelled recurrent_by(const Node& node, Builder& b) {
  std::array<Values, 3> parts;
  for (int64_t index = 0; index < (node.string_attr("direction") == "bidirectional" ? 2 : 1); ++index) {
    const Values results = (Direction(node, b, index).*kRun)();
    for (size_t i = 0; i < node.outputs().size(); ++i)
      parts.at(i).push_back(&b.unsqueeze(*results[i], {i == 0 ? 1 : 0}));
  }
  Spelled results;
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    Value& joined = b.concat(parts.at(i), i == 0 ? 1 : 0);
    results.push_back(node.int_attr("layout") != 0 ? &move_axis(b, joined, i == 0 ? 2 : 1, 0) : &joined);
  }
  return results;
}

}  // namespace

void add_recurrent_lowerings(Lowerings& table) {
  table.insert(table.end(), {
                                {"recurrent-unrolled",
                                 {"GRU", "LSTM", "RNN"},
                                 recurrent_by<&Direction::unrolled>,
                                 kRounds,
                                 "One MatMul for all inputs, then a MatMul and the gates for each step",
                                 "A fixed length, within the cap on unrolling"},
                                {"recurrent-by-loop",
                                 {"GRU", "LSTM", "RNN"},
                                 recurrent_by<&Direction::looped>,
                                 kRounds,
                                 "The same in a Loop",
                                 "Where it cannot be unrolled"},
                            });
}

}  // namespace tensoropt
