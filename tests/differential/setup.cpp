#include "tests/differential/setup.h"

#include <set>

#include "ir/schema.h"
#include "passes/lower/table.h"
#include "passes/registry.h"
#include "support/text.h"
#include "tests/helpers/program.h"

namespace tensoropt::fuzz {
namespace {

const std::string kOwnProfile = "tests/differential/constant-operands.toml";
const std::string kFusingProfile = "tests/differential/fusing.toml";

const std::map<std::string, Profile>& profiles() {
  static const auto kProfiles = [] {
    std::map<std::string, Profile> loaded;
    for (const std::string& name : builtin_profile_names()) loaded[name] = load_profile(name);
    // They ask for what no built-in target does.
    for (const std::string& path : {kOwnProfile, kFusingProfile}) loaded[path] = load_profile(test::source_path(path));
    return loaded;
  }();
  return kProfiles;
}

void take_types_away(Profile& profile, const std::vector<ElemType>& types) {
  uint32_t absent = 0;
  for (const ElemType type : types) absent |= type_bit(type);
  profile.limits.types = ~absent;
  profile.operators["Cast"].limits.types = UINT32_MAX;
  for (const Schema& schema : all_schemas()) {
    for (const bool is_output : {false, true}) {
      const auto operands = is_output ? schema.outputs : schema.inputs;
      for (size_t i = 0; schema.domain.empty() && i < operands.size(); ++i) {
        if ((operands[i].tensor_types & ~absent) == 0)
          profile.operators[std::string(schema.name)].operands[{i, is_output}].limits.types = UINT32_MAX;
      }
    }
  }
}

Setup for_backend(test::Random& random, Setup setup) {
  if (random.chance(65))
    setup.target = std::next(profiles().begin(), random.between(0, std::ssize(profiles()) - 1))->first;
  if (setup.target == "onnx" || random.chance(10)) setup.broadcast = static_cast<BroadcastForm>(random.between(0, 3));
  setup.named_broadcast = setup.broadcast == BroadcastForm::kExplicit && random.chance(25);
  setup.lift_io = setup.target != "onnx" && random.chance(40);
  return setup;
}

}  // namespace

Options Setup::options() const {
  Options options;
  options.target = profiles().at(target);
  for (const std::string& op : absent) options.target.operators[op].absent = true;
  if (!absent_types.empty()) take_types_away(options.target, absent_types);
  if (max_rank) options.target.limits.max_rank = max_rank;
  options.broadcast = broadcast;
  options.opset = opset;
  options.passes = passes;
  options.named_broadcast = named_broadcast;
  options.lift_io = lift_io;
  options.inline_functions = inline_functions;
  options.fast_math = fast_math;
  options.stop_after = stop_after;
  return options;
}

std::string Setup::flags() const {
  return cat(target != "onnx" ? " --target " + target : "",
             broadcast ? cat(" --broadcast ", kBroadcastForms[static_cast<size_t>(*broadcast)]) : "",
             opset ? cat(" --opset ", *opset) : "", passes.empty() ? "" : " --passes " + join(passes, ","),
             named_broadcast ? " --broadcast-op Broadcast" : "", lift_io ? " --lift-io" : "",
             inline_functions ? " --inline-functions" : "", fast_math ? " --fast-math" : "",
             stop_after ? cat(" --stop-after ", *stop_after) : "",
             absent.empty() ? "" : "  # absent: " + join(absent, ","),
             absent_types.empty() ? "" : "  # absent types: " + join(absent_types, ","),
             max_rank ? cat("  # max_rank: ", *max_rank) : "");
}

std::vector<Setup> Setup::simpler() const {
  std::vector<Setup> setups;
  setups.emplace_back(*this).passes.clear();
  setups.emplace_back(*this).target = "onnx";
  setups.emplace_back(*this).opset.reset();
  setups.emplace_back(*this).named_broadcast = false;
  setups.emplace_back(*this).broadcast.reset();
  setups.emplace_back(*this).lift_io = false;
  setups.emplace_back(*this).inline_functions = false;
  setups.emplace_back(*this).fast_math = false;
  for (const std::string& pass : passes) std::erase(setups.emplace_back(*this).passes, pass);
  for (const std::string& op : absent) std::erase(setups.emplace_back(*this).absent, op);
  for (const ElemType type : absent_types) std::erase(setups.emplace_back(*this).absent_types, type);
  setups.emplace_back(*this).max_rank.reset();
  std::erase_if(setups, [&](const Setup& setup) { return setup.flags() == flags(); });
  return setups;
}

std::vector<Setup> draw_setups(test::Random& random, bool fast_math) {
  const Setup plain{.fast_math = fast_math};
  Setup mixed = random.chance(40) ? for_backend(random, plain) : plain;
  mixed.inline_functions = random.chance(40);
  if (mixed.target == "onnx" && !mixed.broadcast && random.chance(30)) mixed.opset = random.between(7, 23);
  const int share = random.pick({15, 50, 80, 100});
  for (const Pass* pass : all_passes()) {
    if (random.chance(pass->stage == Pass::Stage::kLegalize ? 90 : share)) mixed.passes.emplace_back(pass->name);
  }
  random.shuffle(mixed.passes);
  const Setup targeted = for_backend(random, plain);
  Setup lacking = plain;
  const int absent_share = random.pick({5, 15, 30});
  std::set<std::string_view> seen;
  for (const Spelling& row : lowerings()) {
    for (const std::string_view op : row.ops) {
      if (seen.insert(op).second && op.find('.') == std::string_view::npos && random.chance(absent_share))
        lacking.absent.emplace_back(op);
    }
  }
  Setup typeless = plain;
  for (const ElemType type : {ElemType::kInt64, ElemType::kInt32, ElemType::kBool, ElemType::kDouble}) {
    if (random.chance(type == ElemType::kInt64 ? 75 : 30)) typeless.absent_types.push_back(type);
  }
  if (random.chance(20)) typeless.max_rank = 4;
  Setup fusing = plain;
  fusing.target = random.chance(50) ? "onnxruntime" : kFusingProfile;
  return {plain, targeted, mixed, lacking, typeless, fusing};
}

}  // namespace tensoropt::fuzz
