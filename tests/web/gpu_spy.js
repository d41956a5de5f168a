// Runs before the worker's own code. It counts what the worker asks of WebGPU, and takes orders from the test.
{
  const seen = { reads: 0, bytes: 0, limit: 0 };
  const sizes = new WeakMap();
  let device;
  let mostBytes = Number.POSITIVE_INFINITY;
  let refused = false;
  /** The hash of each module's source, and so of each pipeline's. */
  const hashes = new WeakMap();
  const dispatched = new Set();
  let bound;
  let slow = [];
  let spoilsShader = false;

  const wrap = (type, name, around) => {
    const real = type.prototype[name];
    type.prototype[name] = function (...values) {
      return around(this, (...changed) => real.apply(this, changed), ...values);
    };
  };
  wrap(GPUBuffer, "mapAsync", (_, real, mode) => {
    ++seen.reads;
    return real(mode);
  });
  // As when memory runs out: the buffer is invalid, and only an error scope says why.
  wrap(GPUDevice, "createBuffer", (owner, real, descriptor) => {
    if (device !== owner) seen.bytes = 0;
    device = owner;
    seen.limit = device.limits.maxStorageBufferBindingSize;
    if (!(descriptor.usage & GPUBufferUsage.STORAGE)) return real(descriptor);
    refused = seen.bytes + descriptor.size > mostBytes;
    const buffer = real(refused ? { ...descriptor, usage: 0 } : descriptor);
    sizes.set(buffer, refused ? 0 : descriptor.size);
    seen.bytes += sizes.get(buffer);
    return buffer;
  });
  wrap(GPUDevice, "popErrorScope", (_, real) => {
    const error = refused && new GPUOutOfMemoryError("The test has no more memory to give.");
    return real().then((found) => error || found);
  });
  wrap(GPUBuffer, "destroy", (buffer, real) => {
    seen.bytes -= sizes.get(buffer) ?? 0;
    real();
  });

  wrap(GPUDevice, "createShaderModule", (_, real, { code }) => {
    const hash = [...code].reduce((sum, letter) => (Math.imul(sum, 31) + letter.charCodeAt(0)) | 0, 0);
    const module = real({ code: spoilsShader ? "This is not WGSL." : code });
    spoilsShader = false;
    hashes.set(module, hash);
    return module;
  });
  wrap(GPUDevice, "createComputePipelineAsync", async (_, real, descriptor) => {
    const pipeline = await real(descriptor);
    hashes.set(pipeline, hashes.get(descriptor.compute.module));
    return pipeline;
  });
  wrap(GPUComputePassEncoder, "setPipeline", (_, real, pipeline) => {
    bound = hashes.get(pipeline);
    dispatched.add(bound);
    real(pipeline);
  });
  wrap(GPUComputePassEncoder, "dispatchWorkgroups", (_, real, ...grid) => {
    for (let left = slow.includes(bound) ? 4 : 1; left > 0; --left) real(...grid);
  });

  const channel = new BroadcastChannel("gpu-spy");
  channel.onmessage = ({ data }) => {
    mostBytes = data.mostBytes ?? mostBytes;
    if (data.lose) device.destroy();
    if (data.forget) dispatched.clear();
    slow = data.slow ?? slow;
    spoilsShader ||= data.spoilsShader;
    channel.postMessage({ ...seen, shaders: [...dispatched].sort() });
  };
}
