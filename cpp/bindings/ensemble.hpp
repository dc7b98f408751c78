// `_core.Ensemble`.
#pragma once

#include "running.hpp"

namespace vecshap::bindings {

inline Ensemble make_ensemble(const py::dict& fields) {
  TreeArrays arrays;
  const auto number = [&](const char* name, auto& field) {
    field = fields[name].cast<std::decay_t<decltype(field)>>();
  };
  const auto array = [&](const char* name, auto& field) {
    const auto span = span_of<std::decay_t<decltype(*field.data)>>(fields[name]);
    field = {span.data, span.size};
  };
  EnsembleTraits& traits = arrays.traits;
  number("n_columns", traits.n_columns);
  number("leaf_width", traits.leaf_width);
  number("float32", traits.float32);
  number("strict", traits.strict);
  number("codes_round_toward_zero", traits.codes_round_toward_zero);
  number("missing_low", traits.missing_low);
  number("missing_high", traits.missing_high);
  number("averaged", traits.averaged);
  number("link", traits.link);
  number("link_scale", traits.link_scale);
  array("base_value", arrays.base_value);
  array("tree_offsets", arrays.tree_offsets);
  array("tree_output", arrays.tree_output);
  array("tree_round", arrays.tree_round);
  array("left", arrays.left);
  array("right", arrays.right);
  array("column", arrays.column);
  array("threshold", arrays.threshold);
  array("cover", arrays.cover);
  array("value", arrays.value);
  array("missing_left", arrays.missing_left);
  array("range_is_missing", arrays.range_is_missing);
  array("category_set", arrays.category_set);
  array("set_offsets", arrays.set_offsets);
  array("set_words", arrays.set_words);
  return without_gil([&] { return Ensemble(arrays); });
}

inline void bind_ensemble(py::module_& module) {
  py::class_<Ensemble>(module, "Ensemble")
      .def(py::init(&make_ensemble))
      .def_static("from_bytes", &Ensemble::from_bytes)
      .def_static("has_saved_signature", &Ensemble::has_saved_signature)
      .def("to_bytes", [](const Ensemble& self) { return py::bytes(self.to_bytes()); })
      .def("save", [](const Ensemble& self,
                      const std::string& path) { without_gil([&] { self.save(path); }); })
      .def("with_metadata", &Ensemble::with_metadata)
      .def("first_rounds",
           [](const Ensemble& self, size_t n_rounds) {
             return without_gil([&] { return self.first_rounds(n_rounds); });
           })
      .def_property_readonly("metadata",
                             [](const Ensemble& self) { return py::bytes(self.metadata()); })
      .def_property_readonly("n_columns",
                             [](const Ensemble& self) { return self.traits().n_columns; })
      .def_property_readonly("link", [](const Ensemble& self) { return self.traits().link; })
      .def_property_readonly("n_outputs", &Ensemble::n_outputs)
      .def_property_readonly("n_trees", &Ensemble::n_trees)
      .def_property_readonly("n_leaves", &Ensemble::n_leaves)
      .def_property_readonly("output_bound", &Ensemble::output_bound)
      .def_property_readonly("bytes_per_background_row", &Ensemble::bytes_per_background_row)
      .def_property_readonly("has_covers", &Ensemble::has_covers)
      .def_property_readonly("n_rounds", &Ensemble::n_rounds)
      .def_property_readonly("base_value",
                             [](const Ensemble& self) {
                               return Array<double>(self.n_outputs(), self.base_value().data);
                             })
      .def("predict",
           [](const Ensemble& self, py::handle rows, const py::tuple& run) {
             const MatrixView view = view_of(rows);
             const RunOptions options = run_options(run);
             Array<double> out({view.n_rows, self.n_outputs()});
             without_gil([&, data = out.mutable_data()] { self.predict(view, data, options); });
             return out;
           })
      .def("code_counts",
           [](const Ensemble& self) {
             Array<int32_t> out(self.traits().n_columns);
             self.code_counts(out.mutable_data());
             return out;
           })
      .def("probe_rows",
           [](const Ensemble& self, size_t n_rows, py::handle n_codes, bool with_nan) {
             Array<double> out({n_rows, size_t(self.traits().n_columns)});
             self.probe_rows(n_rows, span_of<int32_t>(n_codes), with_nan, out.mutable_data());
             return out;
           })
      .def("with_covers_from",
           [](const Ensemble& self, py::handle rows, py::handle weights, const py::tuple& run) {
             const Background background = background_of(rows, weights);
             const RunOptions options = run_options(run);
             return without_gil([&] { return self.with_covers_from(background, options); });
           });
}

}  // namespace vecshap::bindings
