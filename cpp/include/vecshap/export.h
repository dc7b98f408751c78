/* What the shared library exports. The static library's symbols are all hidden. */
#pragma once

#if defined(VECSHAP_STATIC)
#define VECSHAP_API
#define VECSHAP_PRIVATE
#else
#define VECSHAP_API __attribute__((visibility("default")))
#define VECSHAP_PRIVATE __attribute__((visibility("hidden")))
#endif
