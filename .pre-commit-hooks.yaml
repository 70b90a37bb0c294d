- id: tensoropt-check
  name: tensoropt check
  description: Fail if the target would refuse an ONNX model
  entry: tensoropt check
  language: python
  files: \.onnx(txt)?$
