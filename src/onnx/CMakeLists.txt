levin_layer(onnx USES train)
