// Runs specimens on the backend, within a budget, and names what happens.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "backends/command_backend.h"
#include "backends/diagnose/specimen.h"
#include "backends/named_backends.h"

namespace tensoropt::diagnosis {

struct Symptom {
  // "error", "crash", "hang" or "wrong"; empty if the backend is right.
  std::string effect;
  std::string message;
  // Of wrong values, as a share of the output's largest value.
  double size = 0;
  std::vector<RunValue> actual;

  explicit operator bool() const { return !effect.empty(); }
};

struct OutOfRuns : std::exception {};

class Lab {
 public:
  struct Settings {
    BackendCommand backend;
    double seconds = 0;
    int64_t most_runs = 0;
    std::optional<double> rtol;
    std::optional<double> atol;
    // Told of each run, with its number.
    std::function<void(int64_t run, const std::string& text)> on_run;
  };
  explicit Lab(Settings settings);

  // What was seen before costs no run. Each throws OutOfRuns.
  Symptom run(const Specimen& specimen, std::string_view purpose);
  // With the whole time limit; `allowance` is for approximations.
  Symptom run_whole(const Specimen& specimen, double allowance);
  // Anew, and with more patience: false for noise, or for a run that was only slow.
  bool recurs(const Specimen& specimen);

  // Whether the backend computes a plain Add, or else a plain Relu, in a model of these versions.
  bool runs_plain_model(int64_t opset, int64_t ir_version, bool is_dynamic = false);
  // Throws InputError if it runs nothing. Learns how precisely it computes.
  void check_runner();
  // Whether such a value can be an input or an output; if not, a cut there would be a fault of its own.
  bool carries(const Tensor& tensor, bool is_output);
  // Without a run.
  bool is_known_not_to_carry(const Tensor& tensor, bool is_output) const;

  // For faults too small to show in one node.
  void set_strictness(double factor) { strictness_ = factor; }
  int64_t runs() const { return runs_; }

 private:
  struct Answer {
    std::string failure;
    std::vector<RunValue> results;
  };
  Answer ask(const Specimen& specimen, std::string_view purpose, double seconds, bool may_recall);
  Symptom judge(const Specimen& specimen, Answer answer, double allowance = 0) const;
  double patience() const;

  Settings settings_;
  StagingFolder folder_{""};
  CommandBackend backend_;
  int64_t runs_ = 0;
  double share_;
  double strictness_ = 1;
  double slowest_pass_ = 0;
  bool is_checked_ = false;
  std::unordered_map<uint64_t, Answer> answers_;
  std::map<std::tuple<ElemType, size_t, bool>, bool> carried_;
};

}  // namespace tensoropt::diagnosis
