#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

namespace levin::server {

/// Lets threads work one at a time, in the order in which they ask.
class Turns {
 public:
  /// A thread's place in the line, which it leaves when this is destroyed.
  class Place {
   public:
    explicit Place(Turns& turns);
    ~Place();
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

    /// Goes to the end of the line, and waits for its turn. It gives false as soon as `gives_up` is true.
    bool await_next(const std::function<bool()>& gives_up);

   private:
    Turns& turns_;
    std::list<std::condition_variable>::iterator entry_;
  };

 private:
  std::mutex mutex_;
  std::list<std::condition_variable> line_;  // The first has its turn.
};

}  // namespace levin::server
