-- Runs the examples in the README and the manual, each page in an empty folder. A block that is
-- marked "gpu" runs only with --gpu, and then the others do not. One that is marked "site" installs
-- something or needs a cluster, and is left to .ci/run, tests/install.sh and the tests of ranks.
local bb = require "blasbench"

local opt = bb.options {
  build = { "build", "the folder that make built" },
  gpu = { false, "run the examples that need a GPU" },
  only = { "", "run only the pages whose names contain this" },
}

package.path = ("%s/tests/?.lua;tests/lua/?.lua;%s"):format(opt.build, package.path)
local support = require "support"
local quote = support.quote

local root = support.shell "pwd":match "[^\n]+"
local build = support.shell("realpath " .. quote(opt.build)):match "[^\n]+"
local HOST = "#include <blasbench.h>\n#include <stdio.h>\nint main(void) {\n%s}\n"

-- The commands that a block stands for.
local function commands_of(language, block)
  local commands = {}
  if language == "lua" then
    commands[1] = "blasbench -e " .. quote(block)
  elseif language == "c" then
    local link = "cc -I %s/bindings %s -L build -lblasbench -o host && LD_LIBRARY_PATH=build ./host"
    commands[1] = link:format(quote(root), support.write(support.path ".c", HOST:format(block)))
  elseif language == "csv" then
    commands[1] = "blasbench sweep --dry-run --cases " .. support.write(support.path ".csv", block)
  end
  for line in (language == "sh" and block or ""):gmatch "[^\n]+" do
    commands[#commands + 1] = line
  end
  return commands
end

local ran, failed = 0, 0

local function run(page, folder, command)
  local start = bb.now()
  local line = ("cd %s && PATH=%s:$PATH && %s\n"):format(folder, quote(build), command)
  local output, errors, status = support.shell(line)
  -- These judge the machine, which may be noisy, or the library, which may be wrong.
  local judges = command:find "blasbench compare" or command:find "blasbench verify"
  local ok = status == 0 or status == 1 and judges
  local name = command:gsub("%s+", " "):sub(1, 70)
  print(("%-4s %5.1f s  %s: %s"):format(ok and "ok" or "FAIL", bb.now() - start, page, name))
  io.write(ok and "" or output .. errors):flush()
  ran, failed = ran + 1, failed + (ok and 0 or 1)
end

for page in support.shell "ls README.md docs/*.md":gmatch "%S+" do
  local folder = support.path ""
  local links = "mkdir %s && cd %s && ln -s %s build && ln -s %s/scripts %s/tests ."
  assert(os.execute(links:format(folder, folder, quote(build), quote(root), quote(root))))
  local content = page:find(opt.only, 1, true) and support.read(page) or ""
  for language, mark, block in content:gmatch "\n```(%a*) ?(%a*)\n(.-\n)```" do
    local is_due = mark == (opt.gpu and "gpu" or "")
    for _, command in ipairs(is_due and commands_of(language, block) or {}) do
      run(page, folder, command)
    end
  end
end
support.clean_up()
print(("%d examples ran, and %d failed"):format(ran, failed))
os.exit(ran > 0 and failed == 0)
