-- Runs the examples in the README and the manual, each page in an empty folder. With --gpu it runs
-- only the blocks that are tagged "gpu", and otherwise only those without a tag. A block that is
-- tagged "site" installs something, needs a cluster or is an excerpt. .ci/run, tests/install.sh and
-- the tests cover those.
local bb = require "blasbench"

local opt = bb.options {
  build = { "build", "the folder that make built" },
  gpu = { false, "run the examples that need a GPU" },
  only = { "", "run only the pages whose names contain this" },
  verbose = { false, "print each example's output, to renew the samples in the manual" },
}

package.path = ("%s/tests/?.lua;tests/lua/?.lua;%s"):format(opt.build, package.path)
local support = require "support"
local quote = support.quote

local root = support.shell "pwd":match "[^\n]+"
local build = support.shell("realpath " .. quote(opt.build)):match "[^\n]+"
local MAIN = "#include <blasbench.h>\n#include <stdio.h>\nint main(void) {\n%s}\n"

-- Returns the shell commands that run a code block. A Lua block whose first line names a file is
-- only saved, since a later command runs it.
local function commands_of(language, block)
  local commands = {}
  local script_name = language == "lua" and block:match "^%-%- ([%w_]+%.lua)\n"
  if script_name then
    commands[1] = ("cp %s %s"):format(support.write(support.path ".lua", block), script_name)
  elseif language == "lua" then
    commands[1] = "blasbench -e " .. quote(block)
  elseif language == "c" then
    local link = "cc -I %s/bindings %s -L build -lblasbench -o host && LD_LIBRARY_PATH=build ./host"
    commands[1] = link:format(quote(root), support.write(support.path ".c", MAIN:format(block)))
  elseif language == "python" then
    local run = "BLASBENCH_LIBRARY=build/libblasbench.so.0 PYTHONPATH=%s/bindings/python %s -B %s"
    local python = support.find_python "numpy" or "python3"
    commands[1] = run:format(quote(root), python, support.write(support.path ".py", block))
  elseif language == "csv" then
    commands[1] = "blasbench sweep --dry-run --cases " .. support.write(support.path ".csv", block)
  elseif language == "sh" then
    for line in block:gmatch "[^\n]+" do
      table.insert(commands, line)
    end
  end
  return commands
end

local ran, failed = 0, 0

local function run(page, folder, command)
  local start = bb.now()
  local line = ("cd %s && PATH=%s:$PATH && %s\n"):format(folder, quote(build), command)
  local output, errors, status = support.shell(line)
  -- These commands may rightly exit with 1, because the machine is noisy or the library is wrong.
  local may_exit_1 = command:find "blasbench compare" or command:find "blasbench verify"
  local ok = status == 0 or (status == 1 and may_exit_1)
  local name = command:gsub("%s+", " "):sub(1, 70)
  print(("%-4s %5.1f s  %s: %s"):format(ok and "ok" or "FAIL", bb.now() - start, page, name))
  ran = ran + 1
  if opt.verbose or not ok then
    io.write(output, errors)
  end
  if not ok then
    failed = failed + 1
  end
  io.flush()
end

local function run_page(page, folder)
  local wanted_tag = opt.gpu and "gpu" or ""
  for language, tag, block in support.read(page):gmatch "\n```(%a*) ?(%a*)\n(.-\n)```" do
    if tag == wanted_tag then
      for _, command in ipairs(commands_of(language, block)) do
        run(page, folder, command)
      end
    end
  end
end

for page in support.shell "ls README.md docs/*.md":gmatch "%S+" do
  local folder = support.path ""
  local links = "mkdir %s && cd %s && ln -s %s build && ln -s %s %s %s ."
  local sources = { quote(root .. "/bindings"), quote(root .. "/scripts"), quote(root .. "/tests") }
  assert(os.execute(links:format(folder, folder, quote(build), table.unpack(sources))))
  if page:find(opt.only, 1, true) then
    run_page(page, folder)
  end
end
support.clean_up()
print(("%d examples ran, and %d failed"):format(ran, failed))
os.exit(ran > 0 and failed == 0)
