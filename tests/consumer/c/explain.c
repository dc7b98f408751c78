/* explain MODEL X1 X2 ...: prints the expected value, then each feature's value, per output.
 * Given no row, it prints the model's metadata. */
#include <stdio.h>
#include <stdlib.h>
#include <vecshap/vecshap.h>

static void check(vecshap_status status) {
  if (status == VECSHAP_OK) return;
  fprintf(stderr, "%s\n", vecshap_last_error());
  exit((int)status);
}

static void explain(const vecshap_ensemble* ensemble, size_t n_outputs, char** texts, size_t n) {
  double* row = malloc(n * sizeof *row);
  double* out = malloc((1 + n) * n_outputs * sizeof *out);
  if (!row || !out) abort();
  for (size_t i = 0; i < n; ++i) row[i] = strtod(texts[i], NULL);
  const vecshap_rows rows = {.doubles = row, .n_rows = 1, .n_columns = n};

  vecshap_explainer* explainer;
  check(vecshap_explainer_create(ensemble, NULL, NULL, &explainer));
  check(vecshap_expected_value(explainer, NULL, out, n_outputs));
  check(vecshap_values(explainer, &rows, NULL, out + n_outputs, n * n_outputs));
  for (size_t i = 0; i < (1 + n) * n_outputs; ++i) printf("%.17g\n", out[i]);

  vecshap_explainer_free(explainer);
  free(out);
  free(row);
}

int main(int argc, char** argv) {
  vecshap_ensemble* ensemble;
  vecshap_ensemble_info info;
  check(vecshap_ensemble_load(argc > 1 ? argv[1] : "model.vecshap", &ensemble));
  check(vecshap_ensemble_get_info(ensemble, &info));
  if (argc > 2) {
    explain(ensemble, info.n_outputs, argv + 2, (size_t)argc - 2);
  } else {
    puts(info.metadata);
  }
  vecshap_ensemble_free(ensemble);
  return 0;
}
