#pragma once

#include <initializer_list>
#include <string>

#include "models/family.hpp"

/// Small parts that all families share.
namespace levin::models {

inline Init init_of(const Config& config) { return Init::truncated_normal(config.initializer_range); }

Tensor activate(Activation activation, const Tensor& x);

/// `options`, with dropout at `rate` in training.
AttentionOptions with_dropout(AttentionOptions options, const Step& step, const Scope& site, double rate);

/// By transformers' names. A missing field is GELU, and an unknown one an `InputError`.
Activation read_activation(const formats::JsonObject& file, const std::string& key);
const char* name_of(Activation activation);

/// Throws `InputError` if the field has another value than the one that the layers follow.
void expect_setting(const formats::JsonObject& file, const std::string& key, const std::string& supported);

/// Sets `Config::classifier_dropout` from the field, unless that is null or the family's `usual` rate.
void read_head_dropout(const formats::JsonObject& file, const std::string& key, std::optional<double> usual,
                       Config& config);

/// Puts `encoder` before a name that starts with one of `parts`, as those of a model without a head do.
std::string with_encoder(std::string name, std::string_view encoder,
                         std::initializer_list<std::string_view> parts);

/// Layer norm with no weights of its own.
Tensor normalized(const Tensor& x, const Config& config);

Array scaled_identity(std::int64_t width, float scale);
Array filled(std::int64_t width, float value);

}  // namespace levin::models
