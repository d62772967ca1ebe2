"""Call a server on loopback with tritonclient and kserve, and print what each way of calling gave."""

import asyncio
import json
import sys

import kserve
import numpy as np
import tritonclient.http as triton
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

ADDRESS, KEY = f"127.0.0.1:{sys.argv[1]}", {"Authorization": "Bearer p"}
COLUMNS = {"a": np.array([4.5, 6], np.float32), "g": np.array([b"low", b"top"], object)}
MATRIX = {"input-0": np.array([[4.5, 290_000], [6, 310_000]])}


def summary(labels, probabilities, values):
    labels = [label.decode() if isinstance(label, bytes) else label for label in labels.tolist()]
    return {"labels": labels, "probabilities": probabilities.tolist(), "values": values.tolist()}


def with_triton(binary, **options):
    def infer(model, arrays, *names):
        inputs = [
            triton.InferInput(name, cells.shape, np_to_triton_dtype(cells.dtype)).set_data_from_numpy(cells, binary)
            for name, cells in arrays.items()
        ]
        outputs = None if binary else [triton.InferRequestedOutput(name, binary_data=False) for name in names]
        result = client.infer(model, inputs, model_version="1", outputs=outputs, headers=dict(KEY), **options)
        return map(result.as_numpy, names)

    with triton.InferenceServerClient(ADDRESS) as client:
        assert all([client.is_server_live(), client.is_server_ready(), client.is_model_ready("kind", headers=KEY)])
        assert not client.is_model_ready("nothing", headers=KEY)
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        assert [each["name"] for each in client.get_model_metadata("kind", headers=KEY)["inputs"]] == ["a", "g"]
        try:
            raise AssertionError(infer("amount", COLUMNS))
        except InferenceServerException as error:
            assert "'b'" in error.message()
        return summary(*infer("kind", COLUMNS, "predictions", "probabilities"), *infer("amount", MATRIX, "predictions"))


async def with_kserve(binary):
    async def infer(model, arrays):
        inputs = [
            kserve.InferInput(name, list(each.shape), np_to_triton_dtype(each.dtype)) for name, each in arrays.items()
        ]
        for tensor, cells in zip(inputs, arrays.values(), strict=True):
            tensor.set_data_from_numpy(cells, binary)
        response = await client.infer(url, kserve.InferRequest(model, inputs), model, headers=dict(KEY))
        return [output.as_numpy() for output in response.outputs]

    client, url = kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")), f"http://{ADDRESS}"
    assert all([await client.is_server_live(url), await client.is_server_ready(url)])
    assert await client.is_model_ready(url, "kind", headers=KEY)
    return summary(*await infer("kind", COLUMNS), *await infer("amount", MATRIX))


packed = {"request_compression_algorithm": "gzip", "response_compression_algorithm": "gzip"}
seen = {"triton": with_triton(True), "triton json": with_triton(False), "triton gzip": with_triton(True, **packed)}
print(json.dumps(seen | {"kserve": asyncio.run(with_kserve(True)), "kserve json": asyncio.run(with_kserve(False))}))
