#include "workers/mpi.hpp"

#include <mpi.h>

#include <algorithm>
#include <list>
#include <map>

namespace levin::workers {
namespace {

bool is_done(MPI_Request& request) {
  int done = 0;
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  return done != 0;
}

Mpi::Poll poll_of(MPI_Request request) {
  return [request]() mutable { return is_done(request); };
}

class Library final : public Mpi {
 public:
  Library() {
    int threading = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &threading);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    channels_[0] = MPI_COMM_WORLD;
  }

  ~Library() override {
    for (Sending& letter : sending_) MPI_Wait(&letter.request, MPI_STATUS_IGNORE);
    MPI_Finalize();
  }

  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  Poll open_channel(std::int64_t channel) override {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_idup(MPI_COMM_WORLD, &channels_[channel], &request);
    return poll_of(request);
  }

  void close_channel(std::int64_t channel) override {
    MPI_Comm_free(&channels_.at(channel));
    channels_.erase(channel);
  }

  Poll start(std::int64_t channel, Collective collective, void* data, int count) override {
    MPI_Comm all = channels_.at(channel);
    if (collective == Collective::reduce_scatter)
      return reduce_scatter(all, static_cast<float*>(data), count);
    MPI_Request request = MPI_REQUEST_NULL;
    if (collective == Collective::all_reduce) {
      MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_FLOAT, MPI_SUM, all, &request);
    } else {
      MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, count, MPI_UINT32_T, all, &request);
    }
    return poll_of(request);
  }

  void send(int receiver, std::string bytes) override {
    sending_.remove_if([](Sending& letter) { return is_done(letter.request); });
    Sending& letter = sending_.emplace_back(Sending{std::move(bytes)});
    MPI_Isend(letter.bytes.data(), static_cast<int>(letter.bytes.size()), MPI_BYTE, receiver, 0,
              MPI_COMM_WORLD, &letter.request);
  }

  std::optional<Letter> receive() override {
    int found = 0;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &status);
    if (found == 0) return std::nullopt;
    int length = 0;
    MPI_Get_count(&status, MPI_BYTE, &length);
    Letter letter{status.MPI_SOURCE, std::string(length, '\0')};
    MPI_Recv(letter.bytes.data(), length, MPI_BYTE, letter.sender, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return letter;
  }

  void abort() override { MPI_Abort(MPI_COMM_WORLD, 1); }

 private:
  struct Sending {
    std::string bytes;
    MPI_Request request = MPI_REQUEST_NULL;
  };

  // Open MPI's non-blocking one sums everything on one worker first, which sends twice as much as this.
  // In place, it needs no second copy of a large gradient.
  Poll reduce_scatter(MPI_Comm all, float* data, int count) const {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ialltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, data, count, MPI_FLOAT, all, &request);
    return [=, size = size_]() mutable {
      if (!is_done(request)) return false;
      for (std::int64_t worker = 1; worker < size; ++worker)
        std::transform(data, data + count, data + worker * count, data, std::plus());
      return true;
    };
  }

  int rank_ = 0;
  int size_ = 1;
  std::map<std::int64_t, MPI_Comm> channels_;
  std::list<Sending> sending_;
};

}  // namespace
}  // namespace levin::workers

extern "C" [[gnu::visibility("default")]] levin::workers::Mpi* levin_start_mpi() {
  int initialized = 0;
  MPI_Initialized(&initialized);
  return initialized != 0 ? nullptr : new levin::workers::Library();
}
