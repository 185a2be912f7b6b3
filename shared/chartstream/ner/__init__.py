"""Named entity recognition with an int8 BiLSTM-CRF in ONNX Runtime. `training` builds the model."""
