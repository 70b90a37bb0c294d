#include "backends/backend.h"

namespace tensoropt {
namespace {

class LoadedSession : public LoadedModel {
 public:
  explicit LoadedSession(Session session) : session_(std::move(session)) {}
  std::vector<RunValue> run(const Feed& feed) override { return session_.run(feed); }

 private:
  Session session_;
};

}  // namespace

std::unique_ptr<LoadedModel> RuntimeBackend::load(const Model& /*model*/, const std::string& path) {
  return std::make_unique<LoadedSession>(Session::from_file(path, optimizations_));
}

std::vector<std::string> output_names(const Model& model) {
  std::vector<std::string> names;
  for (const Value* output : model.graph.outputs()) names.push_back(output->name);
  return names;
}

}  // namespace tensoropt
