"""image, on the files that run one."""

import pytest

from scripts.places import ROOT
from tests.cli.harness import whereran

NO_GPU, CAPABILITIES = "container-no-gpu", "container-capabilities"


@pytest.fixture
def audit(tmp_path):
    def run(text, encoding="utf-8"):
        (tmp_path / "file.YAML").write_text(text, encoding=encoding, newline="\r\n")
        return whereran("image", tmp_path / "file.YAML", "--json")

    return run


def reserving(request):
    return f"deploy: {{resources: {{reservations: {{devices: [{request}]}}}}}}"


@pytest.mark.parametrize(
    ("service", "codes"),
    [
        ("gpus: all", []),
        ("runtime: nvidia", []),
        ("devices: [nvidia.com/gpu=all]", []),
        ("devices: [/dev/kfd, '/dev/dri:/dev/dri']", [NO_GPU]),
        ("gpus: 0", [NO_GPU]),
        ("gpus: !reset null", [NO_GPU]),
        ("gpus: !reset all", [NO_GPU]),
        ("gpus: !override null", [NO_GPU]),
        ("gpus: !override all", []),
        ("gpus: false", [NO_GPU]),
        ("runtime: !reset nvidia", [NO_GPU]),
        ("devices: !reset [nvidia.com/gpu=all]", [NO_GPU]),
        ("<<: {gpus: all}, gpus: !reset null", [NO_GPU]),
        ("gpus: all, environment: {CUDA_VISIBLE_DEVICES: !reset ''}", []),
        ("runtime: amd, environment: [AMD_VISIBLE_DEVICES=all]", [NO_GPU]),
        (reserving("{capabilities: [gpu, nvidia]}"), []),
        (reserving("{capabilities: [compute, utility]}"), []),
        (reserving("{capabilities: [utility]}"), [CAPABILITIES]),
        (reserving("{capabilities: [gpu, tpu]}"), [NO_GPU]),
        (reserving("{driver: amd, capabilities: [gpu]}"), [NO_GPU]),
        (reserving("{driver: nvidia, capabilities: [gpu]}"), []),
        ("restart: always", [NO_GPU]),
        ("devices: [/dev/nvidia0]", [NO_GPU]),
        ("devices: [/dev/kfd]", [NO_GPU]),
        (reserving("{driver: nvidia, count: 1}"), [NO_GPU]),
        (reserving("{capabilities: [gpu], count: 1, device_ids: ['0']}"), [NO_GPU]),
        (reserving("{capabilities: [gpu, utility]}"), [CAPABILITIES]),
        ("gpus: all, environment: [NVIDIA_DRIVER_CAPABILITIES=utility]", [CAPABILITIES]),
        ("gpus: all, environment: {CUDA_VISIBLE_DEVICES: ''}", ["devices-hidden"]),
        ("environment: [CUDA_VISIBLE_DEVICES=3], " + reserving("{capabilities: [gpu], count: 4}"), []),
        (
            "environment: [CUDA_VISIBLE_DEVICES=3], " + reserving("{capabilities: [gpu], device_ids: ['3']}"),
            ["devices-hidden"],
        ),
        ("runtime: '${RUNTIME:-nvidia}'", []),
        ("runtime: '${RUNTIME:-runc}'", [NO_GPU]),
        ("privileged: true", [NO_GPU]),
        (
            "deploy: {resources: {reservations: {generic_resources: "
            "[{discrete_resource_spec: {kind: NVIDIA-GPU, value: 1}}]}}}",
            [],
        ),
    ],
)
def test_compose(audit, service, codes):
    result = audit(f"services:\n  db: {{image: postgres}}\n  api: {{image: my-cuda-app, {service}}}\n")
    assert (result.codes, result.status) == (codes, int(bool(codes)))
    assert all("service api" in finding["message"] for finding in result.report["findings"])


@pytest.mark.parametrize(
    ("pod", "container", "codes", "status"),
    [
        ("runtimeClassName: nvidia", "resources: {limits: {nvidia.com/gpu: 1}}", [], 0),
        ("runtimeClassName: nvidia", "resources: {limits: {nvidia.com/mig-1g.10gb: 1}}", [], 0),
        ("restartPolicy: Never", "resources: {limits: {amd.com/gpu: 1}}", [], 0),
        ("restartPolicy: Never", "resources: {claims: [{name: gpu}]}", [], 0),
        ("restartPolicy: Never", "resources: {limits: {nvidia.com/gpu: 1}}", [NO_GPU], 0),
        ("runtimeClassName: nvidia", "resources: {requests: {nvidia.com/gpu: 1}}", [NO_GPU], 1),
        ("runtimeClassName: nvidia", "resources: {limits: {nvidia.com/gpus: 1}}", [NO_GPU], 1),
        ("runtimeClassName: nvidia", "resources: {limits: {nvidia.com/gpu: 0.5}}", [NO_GPU], 1),
        ("runtimeClassName: nvidia", "resources: {limits: {nvidia.com/gpu: 0}}", [NO_GPU], 1),
        (
            "runtimeClassName: nvidia",
            "env: [{name: NVIDIA_DRIVER_CAPABILITIES, value: video}]",
            [NO_GPU, CAPABILITIES],
            1,
        ),
    ],
)
def test_kubernetes(audit, pod, container, codes, status):
    spec = f"{{{pod}, containers: [{{name: proxy, image: envoy}}, {{name: api, image: app, {container}}}]}}"
    job = f"kind: CronJob\nmetadata: {{name: nightly}}\nspec: {{jobTemplate: {{spec: {{template: {{spec: {spec}}}}}}}}}"
    result = audit(f"kind: ConfigMap\n---\n{job}\n", "utf-16")
    assert (result.codes, result.status) == (codes, status)
    assert [workload["name"] for workload in result.report["image"]["workloads"]][
        1
    ] == "container api of CronJob nightly"


@pytest.mark.parametrize(
    ("service", "status"),
    [
        ("runtime: amd, environment: [AMD_VISIBLE_DEVICES=all]", 0),
        ("runtime: amd, devices: [/dev/kfd, /dev/dri]", 0),
        ("gpus: all", 0),
        (reserving("{driver: amd, capabilities: [gpu]}"), 0),
        (reserving("{capabilities: [gpu, amd]}"), 0),
        ("privileged: true", 0),
        ("runtime: amd", 1),
        ("runtime: amd, environment: [AMD_VISIBLE_DEVICES=void]", 1),
        ("environment: [AMD_VISIBLE_DEVICES=all]", 1),
        ("runtime: nvidia", 1),
        ("devices: [/dev/dri]", 1),
        (reserving("{driver: nvidia, capabilities: [gpu]}"), 1),
        (reserving("{capabilities: [gpu, compute]}"), 1),
    ],
)
def test_rocm_in_compose(audit, service, status):
    result = audit(f"services:\n  api: {{image: rocm/onnxruntime, {service}}}\n")
    assert (result.status, result.codes[:1]) == (status, [NO_GPU] * status)


@pytest.mark.parametrize(("policy", "status"), [("", 1), ("restartPolicy: Always,", 0)])
def test_an_init_containers_gpu_does_not_serve_its_pod_and_a_sidecars_may(audit, policy, status):
    gpu = "resources: {limits: {amd.com/gpu: 1}}"
    pod = f"kind: Pod\nspec: {{initContainers: [{{name: first, {policy} {gpu}}}], containers: [{{name: api}}]}}\n"
    for other in ("", f"---\nkind: Pod\nspec: {{containers: [{{name: other, {gpu}}}]}}\n"):
        result = audit(pod + other)
        assert (result.status, result.codes) == (status, [NO_GPU] * status)
        assert all(finding["message"].startswith("container api") for finding in result.report["findings"])


def test_with_no_sign_of_which_one_needs_it_all_are_named(audit):
    result = audit("services:\n  a: {image: one, command: [run, --token=hunter2]}\n  b: {image: two}\n")
    assert (result.codes, "file.YAML:3" in result.stdout, "hunter2" in result.stdout) == ([NO_GPU] * 2, True, False)


def test_what_needs_no_gpu_beside_what_has_one_is_no_error(audit):
    result = audit("""services:
      api: {image: app-rocm, devices: [/dev/kfd, /dev/dri]}
      proxy: {image: acme-gpu-prod/envoy, command: [cp, resnet-gpu.onnx, .]}
      worker: {image: app-cuda, environment: {CUDA_VISIBLE_DEVICES: ""}}
      migrate: {image: app-cuda}""")
    assert (result.status, result.finding(NO_GPU).split(":")[0]) == (0, "service migrate")


def test_an_exporters_gpu_does_not_serve_the_application(audit):
    assert audit("services:\n  api: {image: app}\n  metrics: {image: dcgm-exporter, gpus: all}\n").status == 1


@pytest.mark.parametrize(
    ("service", "status"),
    [
        ("image: nvcr.io/nvidia/tritonserver", 1),
        ("image: acme/onnxruntime-gpu", 1),
        ("image: app, environment: [NVIDIA_VISIBLE_DEVICES=all]", 1),
        ("image: app-openvino, environment: [NVIDIA_VISIBLE_DEVICES=all]", 0),
        ("image: app", 0),
    ],
)
def test_a_render_node_is_no_gpu_for_cuda(audit, service, status):
    assert audit(f"services:\n  api: {{{service}, devices: [/dev/dri]}}\n").status == status


def test_a_gpu_on_an_unrelated_container_does_not_serve_the_one_that_needs_it(audit):
    result = audit("services:\n  api: {image: app-cuda}\n  logs: {image: fluentd, gpus: all}\n")
    assert (result.status, result.finding(NO_GPU).split(":")[0]) == (1, "service api")


def test_merged_keys_count(audit):
    assert audit("x-gpu: &gpu {gpus: all}\nservices:\n  api: {<<: *gpu, image: cuda}\n").codes == []


@pytest.mark.parametrize("name", ["compose.yaml", "deployment.yaml", "init-container.yaml", "daemonset.yaml"])
def test_the_shipped_examples_pass(name):
    assert whereran("image", ROOT / "examples/deploy" / name, "--json").codes == []


def test_bad_files(audit):
    assert "file.YAML:2: this is not YAML" in audit("a: 1\nb: : [\n").refusal()
    assert "hunter2" not in audit("password: *hunter2\n").refusal()
    assert "no Compose service" in audit("a: 1\n").refusal()
    assert "not YAML" in audit("[" * 100_000).refusal()
    laughs = "".join(f"l{i + 1}: &l{i + 1} [{', '.join([f'*l{i}'] * 9)}]\n" for i in range(12))
    assert "too large" in audit(f"kind: Pod\nl0: &l0 [x]\n{laughs}").refusal()
