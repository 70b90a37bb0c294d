// The program allocates through mimalloc, which keeps objects of one size together. With glibc's malloc, the nodes of a
// large graph end up scattered, and each walk over them waits for memory. The sanitizers need an allocator of their
// own.
#ifndef __SANITIZE_ADDRESS__
#include <mimalloc.h>

#include <cstddef>
#include <new>

// mimalloc's own operator new aborts where this one must throw.
void* operator new(std::size_t size) {
  void* memory = mi_malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { mi_free(memory); }

void operator delete(void* memory, std::size_t /*size*/) noexcept { mi_free(memory); }
#endif
