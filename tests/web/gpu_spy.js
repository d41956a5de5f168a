// Runs before the worker's own code. It counts what the worker asks of WebGPU, and takes orders from the test.
{
  const seen = { reads: 0, bytes: 0, limit: 0 };
  const sizes = new WeakMap();
  let device;
  let mostBytes = Number.POSITIVE_INFINITY;
  let refused = false;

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

  const channel = new BroadcastChannel("gpu-spy");
  channel.onmessage = ({ data }) => {
    mostBytes = data.mostBytes ?? mostBytes;
    if (data.lose) device.destroy();
    channel.postMessage(seen);
  };
}
