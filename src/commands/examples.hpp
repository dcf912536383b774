#pragma once

/// What each command's --help ends with.
namespace whereran {

constexpr const char* kExamples = R"(Examples:
  whereran check model.onnx
  whereran check model.onnx --runtime .venv --provider cuda --output report.json
  whereran doctor --provider cuda
  whereran watch -- python app.py
  whereran bench model.onnx --against cpu
  whereran compare model_fp16.onnx model.onnx
  whereran tune model.onnx --goal p95
  whereran prebuild model.onnx --provider tensorrt --provider cuda --out engines
  whereran lock model.onnx
  whereran gate --watch -- python app.py
  whereran image service.tar --driver 570 --sm 86
  whereran report -v report.json
  whereran explain cpu-nodes

Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kCheckExamples = R"(Examples:
  whereran check model.onnx
  whereran check model.onnx --runtime .venv --provider tensorrt --provider cuda
  whereran check model.onnx --provider cuda:device_id=1,use_tf32=0
  whereran check bert.onnx --dim batch_size=8 --dim sequence_length=256
  whereran check unet.onnx --inputs sample.npz --max-cpu-nodes 2 --output report.html
  whereran check stable-diffusion/ --dim height=768 --dim width=512
  whereran check model.onnx --predict --sm 86 --runtime venv-old --runtime venv-new

Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kDoctorExamples = R"(Examples:
  whereran doctor
  whereran doctor --runtime .venv --provider tensorrt --provider cuda -v
  whereran doctor --preload torch --output report.md
  whereran doctor --log app.log

Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kWatchExamples = R"(Examples:
  whereran watch -- python app.py
  whereran watch --trace trace.json --output report.json -- ./service --port 8000
  whereran watch --strict --metrics 127.0.0.1:9464 -- node server.js

The report goes to stderr. The exit status is the application's, unless --strict makes it 1 (an error finding) or
3 (could not find out).)";

constexpr const char* kBenchExamples = R"(Examples:
  whereran bench model.onnx --against cpu --price-per-hour 1.20
  whereran bench model.onnx model_fp16.onnx --concurrency 1,4
  whereran bench bert.onnx --dim sequence_length=32,128,512 --rate 200 --duration 30
  whereran bench stable-diffusion/ --dim height=768 --dim width=512 --steps 30
Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kCompareExamples = R"(Examples:
  whereran compare model.onnx --provider cuda --save sample
  whereran compare model_int8.onnx model.onnx --inputs sample
  whereran compare model.onnx --golden sample --tolerance 0.01
  whereran compare voice.onnx --as audio
Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kTuneExamples = R"(Examples:
  whereran tune model.onnx
  whereran tune bert.onnx --dim sequence_length=128 --goal throughput --concurrency 4 --budget 5m
  whereran tune model.onnx --try cuda:fuse_conv_bias=1 --skip io_binding
Exit status: 0 passed, with a gain or without; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kPrebuildExamples = R"(Examples:
  whereran prebuild model.onnx --provider tensorrt --provider cuda --out engines --dim batch=4 --min-dim batch=1 --max-dim batch=16
  whereran prebuild stable-diffusion/ --provider openvino:device_type=GPU --out built
  whereran prebuild --verify engines
Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kLockExamples = R"(Examples:
  whereran lock model.onnx --runtime .venv --provider cuda    (also writes whereran.toml, if there is none)
  whereran lock                                               (pins the config's models again))";

constexpr const char* kGateExamples = R"(Examples:
  whereran gate --watch -- python app.py
  whereran gate --config deploy/whereran.toml --output gate.xml
The report goes to stderr. If it admits, it becomes COMMAND. A refusal is 1 (an error finding), 2 (a bad call or
config) or 3 (could not find out).)";

constexpr const char* kImageExamples = R"(Examples:
  whereran image my-service:1 --driver 570.86 --sm 86
  whereran image service.tar --provider tensorrt --preload ort
  whereran image deployment.yaml
Exit status: 0 passed; 1 an error finding; 2 a bad call or input; 3 could not find out.)";

constexpr const char* kReportExamples = R"(Examples:
  whereran report -v report.json
  whereran report report.json --output report.html
  whereran report report.json --rejudge --max-cpu-nodes 4)";

}  // namespace whereran
