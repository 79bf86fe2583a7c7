# Every worker of a real job runs all of these tests, so they are one entry for each size of job.
add_executable(workers_tests main.cpp training_test.cpp failure_test.cpp ../train/step_support.cpp)
levin_configure_test(workers_tests)
target_link_libraries(workers_tests PRIVATE levin_train levin_test_support GTest::gtest)
# Linked statically, it looks for the MPI module beside itself.
set_target_properties(workers_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
foreach(count 2 3)
  add_test(NAME Workers.InAJobOf${count} COMMAND workers_tests --gtest_brief=1 ${count})
  set_tests_properties(Workers.InAJobOf${count} PROPERTIES LABELS workers TIMEOUT 900)
endforeach()
