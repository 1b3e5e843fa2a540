-- The devices of this machine, and the libraries that would be used
local bb = require "blasbench"

bb.options {}

local facts = {
  { "card", "model" },
  { "uuid", "UUID" },
  { "capability", "compute capability" },
  { "processors", "multiprocessors", cpu = "threads" },
  { "memory_bytes", "memory", format = bb.bytes_text },
  { "l2_bytes", "L2 cache", cpu = "last-level cache", format = bb.bytes_text },
  { "max_clock_mhz", "highest clock (MHz)" },
  { "memory_gbps", "memory's peak (GB/s)" },
  { "power_limit_w", "power limit (W)" },
  { "driver_version", "driver" },
  { "cuda_version", "driver's CUDA" },
  { "library_version", "library" },
  { "library", "loaded from" },
}

---@param name bb.DeviceName
local function describe(name)
  local info, lines = bb.device(name):info(), {}
  for _, fact in ipairs(facts) do
    local value = info[fact[1]]
    if value then
      lines[#lines + 1] = { "", fact[name] or fact[2], (fact.format or tostring)(value) }
    end
  end
  print(("\ndevice %s\n%s"):format(name, bb.columns(lines)))
end

local toolkit = bb.toolkit and "with CUDA Toolkit " .. bb.toolkit or "without GPU support"
print(("blasbench %s, built %s"):format(bb.version, toolkit))

-- The default device must work. Of the others it is enough to say what is wrong.
local default = bb.default_device()
describe(default)
local counted, gpus = pcall(bb.gpu_count)
if not counted then
  print("\nGPUs: " .. gpus)
end
for index = 0, counted and gpus or 0 do
  local name = counted and index < gpus and index or "cpu"
  if name ~= default then
    local ok, cause = pcall(describe, name)
    if not ok then
      print(("\ndevice %s\n  %s"):format(name, cause))
    end
  end
end
