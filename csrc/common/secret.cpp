#include "common/secret.h"

void torchpqc::mark_public(const void*, size_t) {}
