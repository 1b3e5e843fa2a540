-- The devices of this machine, and the libraries that would be used
local bb = require "blasbench"

bb.options {}
bb.require_one_library()

---Each fact is a field of a device's info and its label. `cpu` is the label to use for the CPU.
local FACTS = {
  { "card", "model" },
  { "uuid", "UUID" },
  { "capability", "compute capability" },
  { "processors", "SMs", cpu = "threads" },
  { "memory_bytes", "memory", format = bb.bytes_text },
  { "l2_bytes", "L2 cache", cpu = "last-level cache", format = bb.bytes_text },
  { "max_clock_mhz", "highest clock (MHz)" },
  { "memory_gbps", "memory's peak (GB/s)" },
  { "event_resolution_ns", "events' resolution (ns)" },
  { "launch_overhead_ns", "overhead of a graph's launch (ns)" },
  { "power_limit_w", "power limit (W)" },
  { "driver_version", "driver" },
  { "cuda_version", "driver's CUDA" },
  { "library_version", "library" },
  { "library", "loaded from" },
}

local is_in_use = {}

---@param name bb.DeviceName
local function describe(name)
  local info, lines = bb.device(name):info(), {}
  is_in_use[info.library or ""] = true
  local kind = bb.capabilities(name).kind
  for _, fact in ipairs(FACTS) do
    local value = info[fact[1]]
    if value then
      lines[#lines + 1] = { "", fact[kind] or fact[2], (fact.format or tostring)(value) }
    end
  end
  print(("\ndevice %s\n%s"):format(name, bb.columns(lines)))
end

local toolkit = bb.toolkit and "with CUDA Toolkit " .. bb.toolkit or "without GPU support"
print(("blasbench %s, built %s"):format(bb.version, toolkit))

-- The default device must work. For any other, it is enough to say what is wrong.
local default = bb.default_device()
describe(default)

local names = {}
local has_count, count_or_message = pcall(bb.gpu_count)
if has_count then
  for index = 0, count_or_message - 1 do
    table.insert(names, index)
  end
else
  print("\nGPUs: " .. count_or_message)
end
table.insert(names, "cpu")

for _, name in ipairs(names) do
  if name ~= default then
    local ok, message = pcall(describe, name)
    if not ok then
      print(("\ndevice %s\n  %s"):format(name, message))
    end
  end
end

local others = {}
for _, path in ipairs(bb.find_cublas()) do
  if not is_in_use[path] then
    table.insert(others, path)
  end
end
if others[1] then
  print("\nOther files of cuBLAS, which --library can choose\n  " .. table.concat(others, "\n  "))
end
