// Work in a forked process, so that a crash or a hang in it can be survived.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

namespace tensoropt {

class ChildProcess {
 public:
  // The kinds are the caller's own, from 0 up.
  struct Note {
    int kind;
    std::string text;
  };
  using Send = std::function<void(int kind, std::string_view text)>;

  // The child ends when `work` returns, or when its parent does.
  // No other thread may hold a lock that the child needs, as one does while it loads ONNX Runtime.
  explicit ChildProcess(const std::function<void(const Send&)>& work);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  // Ends the child if it still runs.
  ~ChildProcess();

  // The next note; nothing once the child has ended. What `work` threw is thrown here, as InputError or InternalError.
  std::optional<Note> receive();
  // After the last note: the signal that ended the child, in words.
  std::string cause_of_death();

  // The index of one for which receive() will not block; nothing if the time runs out.
  static std::optional<size_t> wait_for_any(const std::vector<ChildProcess*>& children, int milliseconds);

 private:
  int reap();

  pid_t id_ = 0;
  FileHandle notes_;
};

}  // namespace tensoropt
