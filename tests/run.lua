-- Runs the C test programs and the Lua suites, on the CPU and on GPU 0 where there is one.
local bb = require "blasbench"

local opt = bb.options {
  build = { "build", "the folder that make built" },
  only = { "", "run only the files whose names contain this" },
}

package.path = ("%s/tests/?.lua;tests/lua/?.lua;%s"):format(opt.build, package.path)
local lu = require "luaunit"
local support = require "support"
support.build = opt.build
support.has_gpu = bb.toolkit ~= nil and bb.gpu_count() > 0

local passed, failed, skipped = 0, 0, 0

local function files(pattern)
  local names = {}
  for name in support.shell("ls " .. pattern):gmatch "([%w_]+)%.%a+\n" do
    names[#names + 1] = name:find(opt.only, 1, true) and name or nil
  end
  return names
end

local function run_program(name, device)
  local output, errors, status = support.shell(
    ("CMOCKA_MESSAGE_OUTPUT=TAP %s/tests/c/%s %s"):format(support.quote(opt.build), name, device)
  )
  local bad = 0
  for line in output:gmatch "[^\n]+" do
    if line:find "^[not ]*ok %d+ # SKIP" then
      skipped = skipped + 1
    elseif line:find "^ok %d" then
      passed = passed + 1
    elseif line:find "^not ok %d" then
      bad = bad + 1
    end
  end
  -- A crash or a leak is a failure too.
  failed = failed + math.max(bad, status == 0 and 0 or 1)
  print(
    ("%s %s: %s"):format(name, device, status == 0 and "done" or "FAILED\n" .. output .. errors)
  )
end

for _, name in ipairs(files "tests/c/*_test.c") do
  run_program(name, "cpu")
  if support.read("tests/c/" .. name .. ".c"):find "test_device" then
    run_program(name, support.has_gpu and "0" or "none")
  end
end

for _, name in ipairs(files "tests/lua/*_test.lua") do
  require(name)
end
local runner = lu.LuaUnit.new()
runner:runSuiteByInstances(support.suites, "--verbose")
support.clean_up()
passed = passed + runner.result.successCount
failed = failed + runner.result.notSuccessCount
skipped = skipped + runner.result.skippedCount

print(("%d passed, %d failed, %d skipped"):format(passed, failed, skipped))
os.exit(failed == 0 and passed > 0)
