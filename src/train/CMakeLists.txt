levin_layer(train USES nn devices LINKS nlohmann_json::nlohmann_json
  COLD callbacks/*.cpp files/*.cpp report/*.cpp loop/monitor.cpp loop/run_start.cpp loop/settings.cpp loop/trainer*.cpp step/*_pass.cpp step/plan.cpp
    step/examination.cpp step/inspect.cpp step/layout_check.cpp step/programs.cpp step/update.cpp)
