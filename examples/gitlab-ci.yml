# Set the CI variable TENSOROPT_PACKAGE to the URL of a wheel, or to git+URL.
check-models:
  image: python:3.12-bookworm
  script:
    - pip install "$TENSOROPT_PACKAGE"
    - tensoropt check models/*.onnx --target webnn --dim batch=1 --format junit > tensoropt.xml
  artifacts:
    when: always
    reports:
      junit: tensoropt.xml
