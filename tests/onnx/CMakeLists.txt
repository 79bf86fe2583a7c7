levin_tests(onnx levin_onnx)
