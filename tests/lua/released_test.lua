-- Tests that every public name of a release still exists. tests/data/public-names.txt lists them by
-- kind.
local bb = require "blasbench"
local lu = require "luaunit"
local support = require "support"

local KERNEL = "__global__ void k(float *x) { *x = 1; }"

local function measured_row(mode)
  local case = { routine = "sgemm", size = 8, device = "cpu", mode = mode, record = false }
  if mode == "sustained" then
    case.seconds = 0.05
  end
  return bb.run(case)
end

local function some_results()
  return bb.results { support.row({ size = 64 }, 1), support.row({ size = 128 }, 2) }
end

local examples = {
  bb = function() return bb end,
  device = function() return bb.device "cpu" end,
  buffer = function() return bb.device "cpu":buffer("f32", 1) end,
  stream = function() return bb.device "cpu":stream() end,
  handle = function() return bb.device "cpu":handle() end,
  results = some_results,
  pivot = function() return some_results():pivot { rows = "size" } end,
  chart = function() return some_results():chart() end,
  task = bb.task,
  routine = function() return bb.routine "sbmv" end,
  entry = function() return bb.routine "gemm".entries[1] end,
  argument = function() return bb.routine "asum".arguments[2] end,
  precision = function() return bb.precisions[1] end,
  kernel = function()
    if support.has_compiler() then
      return bb.kernel { source = KERNEL, device = "cpu" }
    end
  end,
}

local function set_of(list, field)
  local set = {}
  for _, item in ipairs(list) do
    set[field and item[field] or item] = item
  end
  return set
end

local function set_of_matches(text, pattern)
  local set = {}
  for word in text:gmatch(pattern) do
    set[word] = true
  end
  return set
end

-- Returns a set that holds every name for which `try` raises no error.
local function accepted_by(try)
  return setmetatable({}, {
    __index = function(_, name)
      return pcall(try, name) or nil
    end,
  })
end

-- For each kind of name, a function returns a table of the names that exist. Its argument is the
-- owner of those names, such as the command that has the options.
local kinds = {}

function kinds.member(owner)
  return examples[owner]()
end

function kinds.symbol()
  local library = support.quote(support.build .. "/libblasbench.so")
  return set_of_matches(support.shell("nm -D --defined-only " .. library), "(%S+)\n")
end

function kinds.command()
  return set_of(bb.presets(), "name")
end

function kinds.option(command)
  return set_of_matches(support.exits(0, command .. " --help --device cpu"), "\n +(%-%-[%w-]+)")
end

function kinds.matmul_flag()
  local values = { P = "sss", m_epilogue = "Bias", lda = 2048, ldb = 2048, ldc = 2048 }
  return accepted_by(function(flag)
    support.exits(0, ("matmul -%s=%s --dry-run --device cpu"):format(flag, values[flag] or 1))
  end)
end

function kinds.routine()
  return accepted_by(bb.routine)
end

function kinds.precision()
  return accepted_by(function(name)
    bb.plan { routine = "gemm", type = name, size = 16, device = "cpu" }
  end)
end

function kinds.key()
  return set_of(bb.keys, "name")
end

function kinds.default()
  local set = {}
  for _, key in ipairs(bb.keys) do
    set[key.name .. "=" .. tostring(key.default)] = true
  end
  return set
end

function kinds.choice(key)
  return set_of(kinds.key()[key].choices)
end

-- Rows can be sorted by a result field even if none of them has it.
function kinds.result()
  return accepted_by(function(name)
    bb.results({ { status = "ok" } }):sort(name)
  end)
end

kinds.row = measured_row

function kinds.header()
  local path = support.path ".jsonl"
  support.exits(0, "sweep sgemm --size 8 --device cpu --out " .. path)
  return select(2, bb.load(path))
end

-- Returns the released names of one kind, as a string of words for each owner.
local function released(kind)
  local names = {}
  for line in io.lines "tests/data/public-names.txt" do
    local listed_kind, owner, words = line:match "^([%w_]+) ?([%w_]*):(.*)"
    assert(not listed_kind or kinds[listed_kind], line)
    if listed_kind == kind then
      names[owner] = (names[owner] or "") .. words
    end
  end
  return names
end

local tests = {}

for kind, existing in pairs(kinds) do
  tests["every_released_" .. kind .. "_still_exists"] = function()
    local missing, count = {}, 0
    for owner, names in pairs(released(kind)) do
      local found = existing(owner)
      -- Without NVRTC there is no kernel to look at.
      if found or owner ~= "kernel" then
        for name in names:gmatch "%S+" do
          count = count + 1
          if found[name] == nil then
            table.insert(missing, owner .. " " .. name)
          end
        end
      end
    end
    lu.assertEquals(missing, {})
    lu.assertTrue(count > 0)
  end
end

support.on_cpu("released", tests)
