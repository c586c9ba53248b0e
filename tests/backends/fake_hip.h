// What the stand-in for libamdhip64 has been asked to do.
#pragma once

#include <array>
#include <string>
#include <vector>

struct FakeHipRecord {
  struct Launch {
    std::string code;
    std::string symbol;
    std::array<unsigned, 7> geometry;  // Grid, block, shared bytes.
    std::string arguments;
    int device;
    bool cooperative = false;
  };

  std::vector<Launch> launches;
  /// Memory, streams, events, modules and pools that were made and not yet released.
  int alive = 0;
  /// The current one.
  int device = 0;
  bool capturing = false;
  int graph_launches = 0;
  /// Of the nodes of executable graphs.
  int updates = 0;
};

extern "C" FakeHipRecord* fake_hip_record();
