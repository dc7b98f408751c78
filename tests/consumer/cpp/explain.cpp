// explain MODEL X1 X2 ...: prints the expected value, then each feature's value, per output.
#include <cstdio>
#include <string>
#include <vecshap/vecshap.hpp>
#include <vector>

int main(int argc, char** argv) try {
  const auto ensemble = vecshap::Ensemble::load(argc > 1 ? argv[1] : "model.vecshap");
  const vecshap::TreeExplainer explainer(ensemble);

  std::vector<double> row, values(explainer.n_players() * explainer.n_outputs());
  for (int i = 2; i < argc; ++i) row.push_back(std::stod(argv[i]));
  explainer.values(vecshap::MatrixView::row_major(row.data(), 1, row.size()), values.data());

  for (const double base : explainer.expected_value()) std::printf("%.17g\n", base);
  for (const double value : values) std::printf("%.17g\n", value);
} catch (const vecshap::InvalidModel& error) {
  std::fprintf(stderr, "bad model: %s\n", error.what());
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
