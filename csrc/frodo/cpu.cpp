#include "frodo/kernels.h"
#include "keccak/kernels.h"
#include "keccak/simd.h"

namespace torchpqc {

template <>
void Sponge::cpu<kIsa>(Range range) const;

template <>
void FrodoFinish::cpu<kIsa>(Range range) const {
  using namespace keccak;
  for_each_group(range, 1, [&](const Job* jobs, int count) {
    States states;
    for (int s = 0; s < count; ++s) {
      const uint32_t row = jobs[s].row;
      for (int i = 0; i < kWords; ++i) states.word[i][s] = load<uint64_t>(state[row] + 8 * i);
      std::memcpy(ciphertext[row] + items() * bits, salt[row], salt.size);
    }
    for (int i = 0, used = words_used; i < items(); ++i) {
      U64 words[2];
      for (U64& word : words) {
        if (8 * used == rate) states.permute(), used = 0;
        word = states.word[used++];
      }
      for (int s = 0; s < count; ++s) {
        uint8_t* const to = ciphertext[jobs[s].row];
        pack(jobs[s].row, i, words[0][s], words[1][s],
             [&](int at, uint8_t byte) { to[at] = byte; });
      }
    }
  });
  Sponge hash{Batch(*this), shared_secret};
  hash.part[0] = {RowLayout(ciphertext)}, hash.part_bytes[0] = ciphertext.size;
  hash.part[1] = k, hash.part_bytes[1] = k.size;
  hash.parts = 2, hash.streams = 1, hash.length = shared_secret.size, hash.rate = rate;
  hash.tail = kShakePad, hash.tail_at = ciphertext.size + k.size;
  hash.message_bytes = hash.tail_at + 1;
  hash.cpu<kIsa>(range);
}

}  // namespace torchpqc
