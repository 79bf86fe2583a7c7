#pragma once

namespace levin::graph {

/// While it lasts, this thread traces a graph for another runtime, in which the batch's sizes are free. The
/// few operations whose nodes depend on a length then take a form that holds for every length.
class FreeSizes {
 public:
  FreeSizes() { ++depth(); }
  ~FreeSizes() { --depth(); }
  FreeSizes(const FreeSizes&) = delete;
  FreeSizes& operator=(const FreeSizes&) = delete;

  static bool are_wanted() { return depth() > 0; }

 private:
  static int& depth() {
    thread_local int count = 0;
    return count;
  }
};

}  // namespace levin::graph
