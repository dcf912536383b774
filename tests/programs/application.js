// node application.js PACKAGE MODEL [PROVIDER]: five runs at once, with onnxruntime-node.
const [, , location, model, provider] = process.argv;
const ort = require(location);

ort.InferenceSession.create(model, { executionProviders: provider ? [provider] : [] }).then(async (session) => {
  const x = new ort.Tensor(new Float32Array(32).fill(1), [1, 32]);
  const results = await Promise.all([1, 2, 3, 4, 5].map(() => session.run({ x })));
  console.log(results[4].y.data[0]);
  await session.release();
});
