/* The C interface, in C99. docs/embedding.md introduces it.
 *
 * - A zeroed field, or a null pointer to a struct of options, asks for the default.
 * - The caller owns all input and output. No pointer is kept after a call returns.
 * - `n_out` is the length of `out`, and must be exactly that of the result.
 * - Handles are immutable, so threads may share one. Each may outlive those it was made from.
 * - A call that fails sets the handle it was to make to null, and leaves all others usable. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "vecshap/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Errors and the build */

typedef enum vecshap_status {
  VECSHAP_OK = 0,
  VECSHAP_INVALID_MODEL = 1, /* The trees, or the file that should hold them, are malformed. */
  VECSHAP_INVALID_INPUT = 2, /* An argument is null, or has a wrong size or value. */
  VECSHAP_TOO_LARGE = 3,     /* The job is past a stated limit. */
  VECSHAP_OUT_OF_MEMORY = 4,
  VECSHAP_CANCELLED = 5,
  VECSHAP_SYSTEM_ERROR = 6, /* For example, a file could not be read or written. */
  VECSHAP_INTERNAL_ERROR = 7,
  VECSHAP_NOT_ADDITIVE = 8 /* See `vecshap_explainer_with_additivity_check`. */
} vecshap_status;

/* Why this thread's latest failed call failed. The next failure overwrites the text. */
VECSHAP_API const char* vecshap_last_error(void);

typedef struct vecshap_build_info {
  const char* version;
  const char* isa; /* The instruction set in use. */
  bool openmp;
  int n_threads; /* What a call from this thread uses by default. */
} vecshap_build_info;

/* Fails if the environment variable VECSHAP_ISA names a set that this CPU lacks. */
VECSHAP_API vecshap_status vecshap_get_build_info(vecshap_build_info* info);

/* Rows, and how a call runs */

enum { VECSHAP_ABSENT_IS_ZERO = 1, VECSHAP_ABSENT_IS_MISSING = 2 };

/* NaN is a missing value, and a category is its code. */
typedef struct vecshap_rows {
  const double* doubles; /* Set one of these two. */
  const float* floats;
  size_t n_rows;
  size_t n_columns;

  /* Dense rows: distances in elements. Set both, or neither for one row after another. */
  ptrdiff_t row_stride;
  ptrdiff_t column_stride;

  /* Compressed sparse rows, when `row_offsets` is set. A row lists a column at most once. */
  const int64_t* row_offsets; /* [n_rows + 1] */
  const int32_t* columns;
  size_t n_entries; /* The length of `columns` and of the values. */
  int absent;       /* What an entry left out stands for. Libraries differ, so it has no default. */
} vecshap_rows;

/* Reference rows, from which absent features take their values. */
typedef struct vecshap_background {
  vecshap_rows rows;
  const double* weights; /* Null, or one per row: finite, not negative and not all zero. */
  size_t n_weights;
} vecshap_background;

/* No setting here changes a bit of a result. */
typedef struct vecshap_run {
  int n_threads; /* 0 takes OpenMP's setting. */
  /* Called on the calling thread about every 40 ms. Returning false ends the call with
   * VECSHAP_CANCELLED, its output partly written. It must not leave by `longjmp`. */
  bool (*on_progress)(double fraction_done, void* context);
  void* context;
} vecshap_run;

/* Ensembles */

typedef struct vecshap_ensemble vecshap_ensemble;

/* How a model's response follows from its raw output. */
enum {
  VECSHAP_LINK_UNKNOWN = 0,
  VECSHAP_LINK_IDENTITY = 1,
  VECSHAP_LINK_LEAST_SQUARES = 2,
  VECSHAP_LINK_PROBABILITIES = 3,
  VECSHAP_LINK_LOGISTIC = 4,
  VECSHAP_LINK_SOFTMAX = 5,
  VECSHAP_LINK_EXP = 6,
  VECSHAP_LINK_SIGNED_SQUARE = 7,
  VECSHAP_LINK_SOFTPLUS = 8,
  VECSHAP_LINK_EXPM1 = 9
};

/* Trees as flat arrays, their nodes end to end. docs/flat-arrays.md describes each field. */
typedef struct vecshap_trees {
  size_t n_columns;
  size_t n_outputs;
  size_t n_trees;
  size_t n_nodes;
  size_t leaf_width;        /* 0 stands for 1. */
  const double* base_value; /* [n_outputs] */

  const int64_t* tree_offsets; /* [n_trees + 1] */
  const int32_t* tree_output;  /* [n_trees], or null */
  const int32_t* tree_round;   /* [n_trees], or null */

  const int32_t* left;             /* [n_nodes] */
  const int32_t* right;            /* [n_nodes] */
  const int32_t* column;           /* [n_nodes] */
  const double* threshold;         /* [n_nodes] */
  const double* value;             /* [n_nodes][leaf_width] */
  const double* cover;             /* [n_nodes], or null */
  const uint8_t* missing_left;     /* [n_nodes], or null */
  const uint8_t* range_is_missing; /* [n_nodes], or null */
  const int32_t* category_set;     /* [n_nodes], or null */

  size_t n_sets;
  size_t n_set_words;
  const int64_t* set_offsets; /* [n_sets + 1], or null if there are none */
  const uint32_t* set_words;  /* Code c is bit c % 32 of a set's word c / 32. */

  bool float32; /* Rows are cast to float first. */
  bool strict;  /* A number goes left when x < threshold, not when x <= threshold. */
  bool codes_round_toward_zero;
  bool averaged;
  double missing_low;
  double missing_high;
  int link;
  double link_scale; /* 0 stands for 1. */
} vecshap_trees;

VECSHAP_API vecshap_status vecshap_ensemble_from_trees(const vecshap_trees* trees,
                                                       vecshap_ensemble** made);

/* These read what Python's `TreeEnsemble.save` or the two functions after them wrote. */
VECSHAP_API vecshap_status vecshap_ensemble_load(const char* path, vecshap_ensemble** made);
VECSHAP_API vecshap_status vecshap_ensemble_from_bytes(const void* bytes, size_t size,
                                                       vecshap_ensemble** made);
/* Replaces the file whole or not at all. */
VECSHAP_API vecshap_status vecshap_ensemble_save(const vecshap_ensemble* ensemble,
                                                 const char* path);
/* Release `*bytes` with `free`. */
VECSHAP_API vecshap_status vecshap_ensemble_to_bytes(const vecshap_ensemble* ensemble, void** bytes,
                                                     size_t* size);

VECSHAP_API vecshap_status vecshap_ensemble_first_rounds(const vecshap_ensemble* ensemble,
                                                         size_t n_rounds, vecshap_ensemble** made);
/* The same trees, each node's cover being the weight of these rows that reaches it. */
VECSHAP_API vecshap_status vecshap_ensemble_with_covers_from(const vecshap_ensemble* ensemble,
                                                             const vecshap_background* background,
                                                             const vecshap_run* run,
                                                             vecshap_ensemble** made);
/* Does nothing for null. */
VECSHAP_API void vecshap_ensemble_free(vecshap_ensemble* ensemble);

typedef struct vecshap_ensemble_info {
  size_t n_columns;
  size_t n_outputs;
  size_t n_trees;
  size_t n_rounds; /* 0 if the trees have no rounds. */
  int link;
  double link_scale;
  /* JSON that says how to lay out and encode rows, or "" if Python did not save the model. It ends
   * in a null character, and lasts as long as the handle. */
  const char* metadata;
} vecshap_ensemble_info;

VECSHAP_API vecshap_status vecshap_ensemble_get_info(const vecshap_ensemble* ensemble,
                                                     vecshap_ensemble_info* info);

/* Writes the raw output, [row][output]. */
VECSHAP_API vecshap_status vecshap_predict(const vecshap_ensemble* ensemble,
                                           const vecshap_rows* rows, const vecshap_run* run,
                                           double* out, size_t n_out);

/* Explainers */

typedef struct vecshap_explainer vecshap_explainer;

enum { VECSHAP_OUTPUT_RAW = 0, VECSHAP_OUTPUT_RESPONSE = 1, VECSHAP_OUTPUT_LOSS = 2 };
enum { VECSHAP_INDEX_SHAPLEY = 0, VECSHAP_INDEX_BANZHAF = 1 };

/* The cooperative game that each row poses. */
typedef struct vecshap_setup {
  /* With a background, absent players take its rows' values (interventional). Without, splits on
   * them average their children by cover (path-dependent). */
  const vecshap_background* background;
  /* The player that each column is credited to, from 0. Null makes each column a player. */
  const int32_t* player_of_column;
  size_t n_columns;
  /* An output behind a link needs a background. Its values are rescaled from the raw output's,
   * unless `enumerate` is set. */
  int output;
  /* Evaluate every coalition of the players that the trees use, who may number up to 25. */
  bool enumerate;
} vecshap_setup;

/* One call's details. */
typedef struct vecshap_request {
  int index;
  const double* targets; /* [row][raw output], for VECSHAP_OUTPUT_LOSS. One-hot for softmax. */
  size_t n_targets;
  vecshap_run run;
} vecshap_request;

VECSHAP_API vecshap_status vecshap_explainer_create(const vecshap_ensemble* ensemble,
                                                    const vecshap_setup* setup,
                                                    const vecshap_run* run,
                                                    vecshap_explainer** made);
/* The same explainer, sharing its memory. Its Shapley values and whole interaction matrices are
 * checked: unless the first 32 rows of a call add up to the model's output, it writes its result
 * and fails with VECSHAP_NOT_ADDITIVE. */
VECSHAP_API vecshap_status vecshap_explainer_with_additivity_check(
    const vecshap_explainer* explainer, vecshap_explainer** made);
/* Does nothing for null. */
VECSHAP_API void vecshap_explainer_free(vecshap_explainer* explainer);

typedef struct vecshap_explainer_info {
  size_t n_players;
  size_t n_outputs;
} vecshap_explainer_info;

VECSHAP_API vecshap_status vecshap_explainer_get_info(const vecshap_explainer* explainer,
                                                      vecshap_explainer_info* info);

/* Writes the payoff of the empty coalition, [output]. A loss needs one row's targets. */
VECSHAP_API vecshap_status vecshap_expected_value(const vecshap_explainer* explainer,
                                                  const vecshap_request* request, double* out,
                                                  size_t n_out);

/* Writes [row][player][output]. */
VECSHAP_API vecshap_status vecshap_values(const vecshap_explainer* explainer,
                                          const vecshap_rows* rows, const vecshap_request* request,
                                          double* out, size_t n_out);

/* Writes [row][player][player][output]. A cell off the diagonal is half the pair's interaction
 * index, and each row of the matrix sums to the player's value. */
VECSHAP_API vecshap_status vecshap_interactions(const vecshap_explainer* explainer,
                                                const vecshap_rows* rows,
                                                const vecshap_request* request, double* out,
                                                size_t n_out);

/* Writes [row][pair][output]: the cells of that matrix that `pairs`, [n_pairs][2], names. An
 * explainer that enumerates refuses. */
VECSHAP_API vecshap_status vecshap_pair_interactions(const vecshap_explainer* explainer,
                                                     const vecshap_rows* rows, const int32_t* pairs,
                                                     size_t n_pairs, const vecshap_request* request,
                                                     double* out, size_t n_out);

/* As the three above, computed in single precision wherever that is faster. An explainer that
 * enumerates refuses. */
VECSHAP_API vecshap_status vecshap_values_f32(const vecshap_explainer* explainer,
                                              const vecshap_rows* rows,
                                              const vecshap_request* request, float* out,
                                              size_t n_out);
VECSHAP_API vecshap_status vecshap_interactions_f32(const vecshap_explainer* explainer,
                                                    const vecshap_rows* rows,
                                                    const vecshap_request* request, float* out,
                                                    size_t n_out);
VECSHAP_API vecshap_status vecshap_pair_interactions_f32(const vecshap_explainer* explainer,
                                                         const vecshap_rows* rows,
                                                         const int32_t* pairs, size_t n_pairs,
                                                         const vecshap_request* request, float* out,
                                                         size_t n_out);

/* Any cooperative game */

typedef struct vecshap_payoffs {
  const double* payoffs; /* [game][coalition][output]. Bit i of a coalition is player i. */
  size_t n_payoffs;
  size_t n_players; /* Up to 25. */
  size_t n_games;   /* 0 stands for 1. */
  size_t n_outputs; /* 0 stands for 1. */
} vecshap_payoffs;

/* Writes [game][player][output]. */
VECSHAP_API vecshap_status vecshap_game_values(const vecshap_payoffs* table,
                                               const vecshap_request* request, double* out,
                                               size_t n_out);
/* Writes [game][player][player][output], as `vecshap_interactions` does. */
VECSHAP_API vecshap_status vecshap_game_interactions(const vecshap_payoffs* table,
                                                     const vecshap_request* request, double* out,
                                                     size_t n_out);

#ifdef __cplusplus
}
#endif
