-- Running a script for the program or a host, and settling the run however it ended.
local catalog = require "blasbench.schema.catalog"
local core = require "blasbench.core"
local options = require "blasbench.run.options"
local Progress = require "blasbench.run.progress"
local prompt = require "blasbench.cli.repl"
local record = require "blasbench.rows.jsonl"
local Results = require "blasbench.results.results"
local session = require "blasbench.run.session"
local text = require "blasbench.util.text"

local cli = {}

local USAGE = [[
Usage: blasbench COMMAND [options]
       blasbench SCRIPT.lua [options]
       blasbench -e CODE [options]
       blasbench -i [options]                (a prompt)
       blasbench -key=value ...              (the flags of cublasMatmulBench; see matmul)
       blasbench --help | --version | --licenses

Checked benchmarks of cuBLAS and CBLAS. For example:
  blasbench sweep gemm --type bf16,f32 --size 256:8192:x2 --transa N,T

Commands, each with a --help of its own:
]]

---@return string
local function usage()
  local lines = {}
  for index, preset in ipairs(catalog.presets()) do
    lines[index] = { "", preset.name, preset.summary }
  end
  return USAGE .. text.columns(lines)
end

---The notices of the libraries that are built in, taken from their own source.
---@return string
local function licenses()
  local sources = core.sources
  return table.concat({
    "Lua",
    sources["notices.lua"]:match "\n(%* Copyright.-SOFTWARE%.)\n%*%*":gsub("%f[^\n\0]%* ?", ""),
    "\nargparse",
    sources["blasbench.argparse"]:match "^.-SOFTWARE%.\n":gsub("%f[^\n\0]%-%- ?", ""),
    "dkjson",
    sources["blasbench.dkjson"]:match "Copyright.-\nSOFTWARE%.",
  }, "\n")
end

local answers = {
  ["--help"] = usage,
  ["-h"] = usage,
  help = usage,
  ["--licenses"] = licenses,
  ["--version"] = function()
    local toolkit = core.toolkit and "CUDA Toolkit " .. core.toolkit or "no GPU support"
    return ("blasbench %s (%s)"):format(core.version, toolkit)
  end,
}

---@param chunk function?
---@param cause? string
---@return function
local function loaded(chunk, cause)
  return chunk or error(cause, 0)
end

---@param path string
---@return function
local function load_file(path)
  local beside = (path:match "^.*/" or "./") .. "?.lua;"
  package.path = (package.path:sub(1, #beside) == beside and "" or beside) .. package.path
  session.run.name, session.run.script = path, { (path:find "/" and "" or "./") .. path }
  return loaded(loadfile(path, "t"))
end

---@param name string
---@return function
local function load_preset(name)
  local preset = catalog.preset(name)
  session.run.name, session.run.summary, session.run.script = name, preset.summary, { name }
  return loaded(load(preset.source, "=blasbench " .. name, "t"))
end

---Loads what the first words name, and takes those words away.
---@param words string[]
---@return function
local function load_script(words)
  local name = table.remove(words, 1)
  if name == "-e" or name == "-i" then
    session.run.name, _G.bb = name, require "blasbench"
  end
  if name == "-i" then
    return function()
      options.settle()
      prompt.run()
    end
  elseif name == "-e" then
    local code = table.remove(words, 1) or core.refuse "-e needs Lua code"
    session.run.script = { "-e", code }
    return load("return " .. code, "=(command line)", "t")
      or loaded(load(code, "=(command line)", "t"))
  elseif name:find "^%-" then
    core.refuse(("unknown option '%s'; options come after a command or a script"):format(name))
  elseif name:find "[./]" or core.file_size(name) and not core.sources["presets." .. name] then
    return load_file(name)
  end
  return load_preset(name)
end

---Otherwise --help and a misspelt option can be answered before the script has done anything.
---@param path string
---@return boolean
local function may_declare_options(path)
  local file <close> = (core.file_size(path) or 0) > 0 and io.open(path, "rb") or nil
  local source = file and not session.run.summary and file:read "a"
  if not source then
    return true
  end
  -- Any other code that the script loads may declare them in its place.
  source = source:gsub([=[require[%s(]*["']blasbench["']]=], "")
  for _, word in ipairs { "options", "require", "dofile", "load" } do
    if source:find(word) then
      return true
    end
  end
  return false
end

---@param value any
local function show(value)
  if prompt.is_row(value) then
    value = Results.new { value }
  elseif type(value) == "table" and not getmetatable(value) then
    value = select(2, pcall(record.json, value))
  end
  print(value)
end

---Whether the command line is one for cublasMatmulBench. A flag that has lost its "=" counts, so
---that the mistake ends as that tool's callers expect.
---@param program string
---@param words string[]
---@return boolean
local function is_for_matmul(program, words)
  local first = words[1] or ""
  if first == "--version" or first == "--licenses" then
    return false
  elseif program:match "[^/]*$":find "^cublasMatmulBench" or first == "-s" or first == "-help" then
    return true
  elseif answers[first] or first == "-e" or first == "-i" or not first:find "^%-" then
    return false
  end
  for _, word in ipairs(words) do
    if word:find "^%-%a[%w_]*=" then
      return true
    end
  end
  return first:find "^%-%a[%w_]*$" ~= nil and words[2] ~= nil
end

---Runs a script, and prints what it returns if that is wanted.
---@param script function
---@param words string[] its arguments
---@param shows boolean
local function execute(script, words, shows)
  local run = session.run
  local ok, settings, arguments = pcall(options.common, words)
  if ok then
    settings.quiet = settings.quiet or run.in_host and not core.is_redirected()
    run.settings, run.arguments = settings, arguments
  else
    run.mistake = tostring(settings)
  end
  if shows and not may_declare_options(run.name) then
    options.settle()
  end
  _G.arg = table.move(run.arguments, 1, #run.arguments, 1, { [0] = run.name })
  local returned = table.pack(script(table.unpack(run.arguments)))
  options.settle()
  if run.outputs then
    run.outputs:check_resumed()
  end
  if run.settings.out[1] and not run.rows[1] and not run.report then
    session.notice "no row was recorded, so --out has written nothing"
  end
  for index = 1, shows and returned.n or 0 do
    if returned[index] ~= nil then
      show(returned[index])
    end
  end
end

---@param ... string the command line, with the program's name first
function cli.main(...)
  session.reset()
  local run, words = session.run, { select(2, ...) }
  run.command, run.in_host = { ... }, false
  if is_for_matmul(run.command[1] or "", words) then
    table.insert(words, 1, "matmul")
  elseif not words[1] then
    error("a command or a script is needed\n\n" .. usage(), 0)
  elseif answers[words[1]] then
    print(answers[words[1]]())
    return
  end
  execute(load_script(words), words, true)
end

---@param code string
---@param ... string
function cli.run_string(code, ...)
  session.reset { "(string)", ... }
  execute(loaded(load(code, "=(string)", "t")), { ... }, false)
end

---@param path string
---@param ... string
function cli.run_file(path, ...)
  session.reset { path, ... }
  execute(load_file(path), { ... }, true)
end

---@param name string
---@param ... string
function cli.run_preset(name, ...)
  session.reset { name, ... }
  execute(load_preset(name), { ... }, true)
end

---Completes the outputs, and gives the exit status with its reason.
---@param ending "returned"|"raised"|"stopped"|"interrupted"
---@param value any the error, or the status given to os.exit
---@return integer
---@return string?
local function conclude(ending, value)
  local run = session.run
  local saved, trouble = true, nil
  if run.outputs then
    saved, trouble = pcall(function()
      session.save_failures()
      local causes = { interrupted = "it was interrupted", raised = "it ended in an error" }
      run.outputs:finish(run.rows, run.report, causes[ending])
    end)
  end
  local status, reason = session.verdict()
  if ending == "interrupted" then
    if not run.settings.quiet and core.stderr_is_terminal() then
      Progress.clear()
    end
    if not run.in_host and run.rows[1] then
      show(Results.new(run.rows))
    end
    status, reason = 130, ("interrupted after %d rows"):format(#run.rows)
  elseif ending == "raised" then
    local message = tostring(value)
    local failed = core.is_failure(message)
    status, reason = failed and (status == 1 and 1 or 3) or 2, message
  elseif ending == "stopped" and value ~= 0 then
    status = value
  end
  if not saved then
    return status == 0 and 3 or status, (reason and reason .. "\nblasbench: " or "") .. trouble
  end
  return status, reason
end

---The same, after the script's own last word.
---@param ending "returned"|"raised"|"stopped"|"interrupted"
---@param value any
---@return integer
---@return string?
function cli.settle(ending, value)
  local status, reason = conclude(ending, value)
  local ok, own_status, own_reason = pcall(session.run.on_exit or function() end, status, reason)
  if not ok then
    return status == 0 and 2 or status, "on_exit: " .. tostring(own_status)
  elseif own_status and math.type(own_status) == "integer" then
    return own_status, own_reason
  end
  return status, reason
end

return cli
