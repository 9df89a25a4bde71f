#pragma once

#include <memory>
#include <optional>

#include "common/kernel.h"

namespace torchpqc {

// A scope in which a GPU is the current one. Device -1 is the CPU, which has no stream.
class OnDevice {
 public:
  explicit OnDevice(int device);

  std::optional<Stream> stream;  // Torch's current one.

 private:
  std::shared_ptr<void> guard_;
};

}  // namespace torchpqc
