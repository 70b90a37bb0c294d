#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

namespace tensoropt {

// Candidates by hash, for a walk in order. What a subgraph adds is forgotten when the walk leaves it,
// so everything in the table is defined wherever the walk stands.
template <typename Item>
class ScopedTable {
 public:
  void add(uint64_t hash, Item item) {
    const auto [head, first] = newest_.try_emplace(hash, kNone);
    entries_.push_back({item, hash, head->second});
    head->second = entries_.size() - 1;
  }

  // The newest item under the hash that `matches`, or null. It stays valid until the next add.
  template <typename Matches>
  const Item* find(uint64_t hash, Matches matches) const {
    const auto head = newest_.find(hash);
    for (size_t i = head == newest_.end() ? kNone : head->second; i != kNone; i = entries_[i].older) {
      if (matches(entries_[i].item)) return &entries_[i].item;
    }
    return nullptr;
  }

  size_t mark() const { return entries_.size(); }
  void forget_after(size_t mark) {
    if (mark == 0) {
      entries_.clear();
      newest_.clear();
    }
    for (; entries_.size() > mark; entries_.pop_back()) {
      const Entry& entry = entries_.back();
      if (entry.older == kNone) newest_.erase(entry.hash);
      if (entry.older != kNone) newest_[entry.hash] = entry.older;
    }
  }

 private:
  static constexpr size_t kNone = SIZE_MAX;
  struct Entry {
    Item item;
    uint64_t hash;
    size_t older;
  };
  std::vector<Entry> entries_;
  absl::flat_hash_map<uint64_t, size_t> newest_;
};

}  // namespace tensoropt
