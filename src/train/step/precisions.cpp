#include "levin/precision.hpp"

#include <utility>

#include "core/fail.hpp"

namespace levin {

Precision::Precision(std::string name, TypePolicy types) : name_(std::move(name)), types_(types) {
  for (const DType dtype : {types.products == DType::f16 ? DType::f32 : types.products, types.storage}) {
    if (dtype != DType::f32 && dtype != DType::bf16) {
      refuse("the precision {} asks for {}, but its types must be f32 or bf16, or for products f16", name_,
             to_string(dtype));
    }
  }
}

std::shared_ptr<Precision> precision_named(std::string_view name) {
  const auto make = [name](DType products, DType storage) {
    return std::make_shared<Precision>(std::string(name), TypePolicy{products, storage});
  };
  if (name == "auto") return nullptr;
  if (name == "32") return make(DType::f32, DType::f32);
  if (name == "bf16-mixed") return make(DType::bf16, DType::f32);
  if (name == "bf16-true") return make(DType::bf16, DType::bf16);
  if (name == "16-mixed") return make(DType::f16, DType::f32);
  if (name == "int8") return std::make_shared<Precision>("int8", TypePolicy{.int8 = true});
  refuse(
      "there is no precision \"{}\": use auto, 32, bf16-mixed, bf16-true, 16-mixed or, for inference, int8",
      name);
}

}  // namespace levin
