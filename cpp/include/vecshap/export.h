/* What the shared library exports. The static one exports nothing from what it is linked into. */
#pragma once

#if defined(VECSHAP_STATIC)
#define VECSHAP_API
#define VECSHAP_PRIVATE
#else
#define VECSHAP_API __attribute__((visibility("default")))
#define VECSHAP_PRIVATE __attribute__((visibility("hidden")))
#endif
