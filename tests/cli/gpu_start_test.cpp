// What the CUDA plugin is given when it starts. XLA's CPU plugin takes its place, and prints that.

#include "cli/accelerator_support.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

class GpuStart : public Accelerators {
 protected:
  static constexpr const char* kPackages = "usr/local/lib/python3.11/site-packages";
  static constexpr const char* kPlan =
      "plan --model-size tiny --vocab-size 100 --seq-length 8 --batch-size 1";
  static constexpr const char* kEmbed = "embed --model start --input texts.txt --output vectors.npy ";

  GpuStart() {
    machine.add_gpus(2);
    machine.write("texts.txt", "a b\n");
  }

  void install_plugin(int cuda) const {
    const fs::path package = machine / kPackages / "jax_plugins" / ("xla_cuda" + std::to_string(cuda));
    create_directories(package);
    rename(machine.faulty_plugin("xla_cuda_plugin"), package / "xla_cuda_plugin.so");
  }

  // Gives the path of cuDNN.
  std::string install_libraries(int cuda, const fs::path& packages = kPackages) const {
    const auto install = [&](const char* package, const std::string& name) {
      const fs::path folder = machine / packages / "nvidia" / package / "lib";
      create_directories(folder);
      copy_file(binary_dir() / "staged-nvidia" / name, folder / name, fs::copy_options::skip_existing);
      return folder / name;
    };
    install(cuda == 13 ? "cu13" : "cuda_runtime", "libcudart.so." + std::to_string(cuda));
    install(cuda == 13 ? "cu13" : "cublas", "libcublas.so." + std::to_string(cuda));
    return install("cudnn", "libcudnn.so.9");
  }

  void install_all(int cuda = 12) const {
    install_plugin(cuda);
    install_libraries(cuda);
  }
};

TEST_F(GpuStart, NvidiasLibrariesComeFromPipsFoldersAndThoseBesideThePluginComeFirst) {
  install_plugin(13);
  const Variables python_path{{"PYTHONPATH", machine / "elsewhere"}};
  const std::string elsewhere = install_libraries(13, "elsewhere");
  EXPECT_THAT(levin(kPlan, python_path).err, HasSubstr("the plugin gets " + elsewhere));
  const std::string beside = install_libraries(13);
  EXPECT_THAT(levin(kPlan, python_path).err, HasSubstr("the plugin gets " + beside));
  EXPECT_THAT(levin(kPlan, {{"STAGED_CUBLAS", "110000"}}).err, HasSubstr("found 11.0.0"));
}

TEST_F(GpuStart, VersionsThatJaxRefusesAreRefusedByName) {
  install_all();
  EXPECT_THAT(failure({{"STAGED_CUDA", "12000"}}),
              AllOf(HasSubstr("CUDA 12.1 or later, and found 12.0.0"), HasSubstr("--accelerator cpu")));
  EXPECT_THAT(failure({{"STAGED_CUBLAS", "120002"}}), HasSubstr("cuBLAS 12.1 or later, and found 12.0.2"));
  EXPECT_THAT(failure({{"STAGED_CUDNN", "91000"}}, "--devices 1"), HasSubstr("cuDNN 9.10.0"));
  EXPECT_THAT(failure({{"STAGED_CUDNN", "90800"}}), HasSubstr("cuDNN 9.8.0 with cuBLAS 12.9.1 gives wrong"));
  EXPECT_EQ(levin(kPlan + std::string(" --devices 1"), {{"STAGED_CUDNN", "90800"}}).status, 0);
  EXPECT_EQ(levin(kPlan, {{"STAGED_CUDNN", "91000"}, {"JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1"}}).status, 0);
}

TEST_F(GpuStart, AProgramIsCompiledAgainForAnotherCudnn) {
  install_all();
  const auto compiled = [&](const char* cudnn) {
    return result_of(levin(kEmbed + std::string("--precision 32 --json"), {{"STAGED_CUDNN", cudnn}}))
        .get<int>("compiled");
  };
  EXPECT_GT(compiled("91900"), 0);
  EXPECT_EQ(compiled("91900"), 0);
  EXPECT_GT(compiled("92000"), 0);
}

TEST_F(GpuStart, InferenceTakesMemoryAsItNeedsItAndWithinTheUsersShare) {
  install_all();
  EXPECT_THAT(levin(kEmbed).err, HasSubstr("memory_fraction=0.900000 preallocate=false"));
  EXPECT_THAT(levin(kEmbed, {{"XLA_PYTHON_CLIENT_PREALLOCATE", "true"}}).err, HasSubstr("preallocate=true"));
  for (const char* name : {"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"}) {
    EXPECT_THAT(levin(kPlan, {{name, ".25"}}).err, HasSubstr("memory_fraction=0.250000 preallocate=true"));
    for (const char* wrong : {"half", "0", "50", "0.5x"})
      EXPECT_THAT(failure({{name, wrong}}, "", 2), HasSubstr(name));
  }
}

TEST_F(GpuStart, TrainingTakesItsMemoryOnceAndAtTheStartThoughInferenceComesFirst) {
  install_all();
  std::string table = "text,label\n";
  for (const char letter : std::string("abcdefghijkl"))
    table += std::string{letter, ' ', 'a', ',', letter < 'g' ? 'x' : 'y', '\n'};
  machine.write("table.csv", table);
  const std::string flags = " --model start --steps 1 --devices 1 --precision 32 --output ";
  for (const std::string& command : {"finetune --train table.csv --validation-fraction 0.3" + flags + "tuned",
                                     "pretrain --input corpus.txt --seq-length 16" + flags + "run"}) {
    const Outcome outcome = levin(command);
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("preallocate=true"), Not(HasSubstr("preallocate=false"))));
    EXPECT_EQ(outcome.err.find("preallocate="), outcome.err.rfind("preallocate="));
  }
}

TEST_F(GpuStart, InferenceSaysOnceThatItDoesWithoutCudnn) {
  install_all();
  machine.write("texts.txt", "a b\nb c\nc a\n");
  const Outcome outcome = levin(kEmbed + std::string("--batch-size 1"));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("warning: attention does without cuDNN"));
  EXPECT_EQ(outcome.err.find("without cuDNN"), outcome.err.rfind("without cuDNN"));
}

}  // namespace
}  // namespace levin::testing
