levin_layer(tasks USES models onnx LINKS nlohmann_json::nlohmann_json
  COLD driver/*.cpp */task.cpp */recipe.cpp classification/classification.cpp classification/diagnosis.cpp
    classification/glue*.cpp classification/report_sections.cpp pretraining/plan.cpp pretraining/pretrain*.cpp
    pretraining/*review.cpp audit/audit.cpp audit/output.cpp audit/run_audit.cpp inference/comparison.cpp
    export/*.cpp distillation/distill.cpp distillation/folder.cpp distillation/report.cpp
    distillation/students.cpp distillation/training.cpp)
