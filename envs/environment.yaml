# conda env create -f envs/environment.yaml && conda activate methodsim
name: methodsim
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - pip
  - pip:
      - -r requirements.txt
      - -e ..
