#include "cmd/inspect/inspection.h"
#include "cmd/output/tally.h"
#include "passes/target/finding.h"
#include "support/text.h"

namespace tensoropt {
namespace {

class Writer {
 public:
  Writer(const Inspection& inspection, bool in_full)
      : inspection_(inspection), total_(inspection.work.total()), in_full_(in_full) {}

  std::vector<Section> sections() {
    std::vector<Section> all{overview(), interface(), operators(), types(), weights(), nodes()};
    std::erase_if(all, [](const Section& section) { return section.table.rows.empty(); });
    if (has_clipped_) all[0].notes.emplace_back("-v prints long texts in full.");
    return all;
  }

 private:
  std::string fitted(const std::string& text) {
    std::string fit = in_full_ ? text : clipped(text);
    has_clipped_ |= fit != text;
    return fit;
  }

  std::string figure(const Amount& amount) {
    const auto number = amount.number();
    return number ? with_separators(*number) : fitted(amount.expression());
  }

  std::string share(const Amount& amount) const {
    const double percent = total_.estimate() > 0 ? 100 * amount.estimate() / total_.estimate() : 0;
    return percent < 0.1 ? "<0.1%" : format_number(percent, percent < 1 ? 1 : (percent < 10 ? 2 : 3)) + '%';
  }

  std::vector<std::string> caveats() const {
    const auto ops_of = [](const std::vector<const Node*>& nodes) {
      std::vector<std::string> ops;
      for (const Node* node : nodes) ops.push_back(qualified_op(*node));
      return tally(ops);
    };
    const Work& work = inspection_.work;
    std::vector<std::string> notes;
    if (!total_.number() || !inspection_.peak.number()) {
      notes.push_back(
          cat("Shares and ranks take each dynamic dim as ", kUsualSize, "; --dim NAME=SIZE gives numbers."));
      if ((total_.expression() + inspection_.peak.expression()).find('?') != std::string::npos)
        notes.emplace_back("A size such as ?1 has no name, or depends on the data; 'tensoropt shapes' shows where.");
    }
    if (!work.uncounted.empty())
      notes.push_back(
          cat("The multiply-adds leave out ", ops_of(work.uncounted), ": the operator or a shape is unknown."));
    if (!work.open_loops.empty())
      notes.push_back(cat("The multiply-adds count one trip of ", ops_of(work.open_loops),
                          ": only a run shows how many there are."));
    if (inspection_.peak.unsized_values > 0)
      notes.push_back(
          cat("The peak leaves out ", counted(inspection_.peak.unsized_values, "value"), " of unknown size."));
    return notes;
  }

  Section overview() {
    std::vector<std::string> opsets;
    for (const OpsetImport& opset : inspection_.opsets)
      opsets.push_back(cat(opset.domain.empty() ? "ai.onnx" : opset.domain, ' ', opset.version));
    const PeakMemory& peak = inspection_.peak;
    const std::string peak_bytes =
        peak.number() ? format_bytes(static_cast<uint64_t>(*peak.number())) : fitted(peak.expression()) + " bytes";
    const std::string functions =
        inspection_.functions > 0 ? ", with " + counted(inspection_.functions, "function") : "";
    Section section{inspection_.path, {{{"property"}, {"value"}}}, caveats()};
    section.table.rows = {
        {"nodes", with_separators(inspection_.nodes) + functions},
        {"parameters",
         cat(with_separators(inspection_.storage.parameters), " (", format_bytes(inspection_.storage.bytes), ')')},
        {"multiply-adds", figure(total_)},
        {"peak activations", peak_bytes + (peak.node != nullptr ? ", at " + finding_name(*peak.node) : "")},
        {"opsets", join(opsets, ", ")},
        {"IR version", cat(inspection_.ir_version)}};
    for (const auto& [key, value] : inspection_.metadata)
      section.table.rows.push_back({{key, Tone::kFaint}, fitted(value)});
    return section;
  }

  Section interface() const {
    Section section{"Interface", {{{"side"}, {"name"}, {"type"}}}};
    for (const Value* input : inspection_.inputs) {
      section.table.rows.push_back(
          {"input", input->name, cat(input->type, input->data || input->sparse_data ? ", with a default" : "")});
    }
    for (const Value* output : inspection_.outputs)
      section.table.rows.push_back({"output", output->name, cat(output->type)});
    return section;
  }

  Section operators() {
    Section section{"Operators",
                    {{{"operator"}, {"nodes", true}, {"share", true}, {"multiply-adds", total_.number().has_value()}}}};
    for (const auto& [op, count] : inspection_.operators) {
      auto& row = section.table.rows.emplace_back(std::vector<Cell>{op, cat(count)});
      if (const auto work = inspection_.work_by_operator.find(op); work != inspection_.work_by_operator.end())
        row.insert(row.end(), {share(work->second), figure(work->second)});
    }
    return section;
  }

  Section types() const {
    Section section{"Parameters", {{{"type"}, {"parameters", true}, {"size", true}}}};
    for (const auto& [type, storage] : inspection_.storage_by_type)
      section.table.rows.push_back({type, with_separators(storage.parameters), format_bytes(storage.bytes)});
    return section;
  }

  Section weights() const {
    Section section{"Largest weights", {{{"size", true}, {"type"}, {"name"}}}};
    for (const Weight& weight : inspection_.largest_weights)
      section.table.rows.push_back({format_bytes(weight.storage.bytes), cat(weight.type), weight.name});
    return section;
  }

  Section nodes() {
    Section section{"Costliest nodes",
                    {{{"share", true}, {"operator"}, {"node"}, {"multiply-adds", total_.number().has_value()}}}};
    for (const auto& [node, amount] : inspection_.costliest_nodes)
      section.table.rows.push_back({share(amount), qualified_op(*node), finding_name(*node), figure(amount)});
    return section;
  }

  const Inspection& inspection_;
  Amount total_;
  bool in_full_;
  bool has_clipped_ = false;
};

}  // namespace

std::vector<Section> inspection_sections(const Inspection& inspection, bool in_full) {
  return Writer(inspection, in_full).sections();
}

}  // namespace tensoropt
