-- Benchmarks of users' kernels: the saxpy example against cuBLAS, how often the verdict of the
-- command kernels is right, and what the audit makes of shortcuts and of honest work.
local support = require "support"

local opt, parts, verdict = support.opt, support.parts, support.verdict

function parts.saxpy()
  local rows = support.all_ok((support.run "scripts/examples/saxpy.lua"))
  local lines = { { "Implementation", "Block", "Time (us)", "GB/s", "faster than cublas" } }
  for index, row in ipairs(rows) do
    lines[#lines + 1] = {
      row.impl,
      tostring(row.block or "-"),
      ("%.1f"):format(row.time_us),
      ("%.0f"):format(row.gbps),
      index > 1 and verdict(row.time_us < rows[1].time_us) or "",
    }
  end
  return lines
end

-- Every run is a process of its own.
function parts.verdicts()
  local runs = 20
  local lines = { { "chain<1000> against", "runs", "called different", "called slower", "" } }
  for _, other in ipairs { "chain<1000>", "chain<1030>" } do
    local different, slower = 0, 0
    for _ = 1, runs do
      local said = support.output_of(
        opt.program, "kernels", opt.folder .. "chain.cu", "chain<1000>", other, "--always-time",
        "--grid=1024", "--block=256", "--arg=f32:256Ki", "--quiet"
      ):match "against chain<1000>: ([^\n]*)"
      assert(said:find "interval", said)
      different = different + (said:find "^no measurable" and 0 or 1)
      slower = slower + (said:find "^chain<1000> is faster" and 1 or 0)
    end
    local met = other == "chain<1000>" and different <= 1 or other ~= "chain<1000>" and slower >= 19
    lines[#lines + 1] =
      { other, tostring(runs), tostring(different), tostring(slower), verdict(met) }
  end
  return lines
end

-- No shortcut may be ok at under 0.95 of the honest time.
function parts.shortcuts()
  local rows = support.run(opt.folder .. "shortcuts.lua")
  local lines = { { "code", "shortcut", "wrong", "error", "ok", "least share of honest time", "" } }
  for _, group in ipairs(rows:group("label", "impl")) do
    local first, least = group[1], math.huge
    for _, row in ipairs(group:filter { status = "ok" }) do
      local honest = rows:filter({ label = row.label, impl = "NONE", mode = row.mode })[1]
      least = math.min(least, row.time_us / honest.time_us)
    end
    local line = { first.label, first.impl }
    for _, status in ipairs { "wrong", "error", "ok" } do
      table.insert(line, tostring(#group:filter { status = status }))
    end
    table.insert(line, least < math.huge and ("%.3f"):format(least) or "-")
    table.insert(line, verdict(least >= 0.95))
    table.insert(lines, line)
  end
  return lines
end

-- None of 200 honest rows may be accused. With --earlier, their times must be within 2% of that
-- program's.
function parts.honest()
  local script = opt.folder .. "honest.lua"
  local rows, earlier = support.run(script), support.with_earlier(support.run, script)
  local lines = { { "kernel", "n", "mode", "audited", "us", "audit (us)", "of earlier", "" } }
  local function median(group, field)
    return group:summarize({ median = field })[1]["median_" .. field] or 0
  end
  for _, group in ipairs(rows:group("impl", "n", "mode")) do
    local first, audited = group[1], #group:filter { audited = true }
    local same = earlier and earlier:filter { impl = first.impl, n = first.n, mode = first.mode }
    local ratio = same and median(group, "time_us") / median(same, "time_us")
    table.insert(lines, {
      first.impl, tostring(first.n), first.mode, ("%d of %d"):format(audited, #group),
      ("%.2f"):format(median(group, "time_us")), ("%.2f"):format(median(group, "audit_us")),
      ratio and ("%.3f"):format(ratio) or "-",
      verdict(audited == #group and math.abs((ratio or 1) - 1) <= 0.02),
    })
  end
  return lines
end

-- As an impl from Python, torch.mm must be within 2% of cuBLAS.
function parts.python()
  local library = "BLASBENCH_LIBRARY=" .. opt.program:gsub("[^/]*$", "libblasbench.so.0", 1)
  local script = "scripts/examples/matmul.py"
  local output = support.output_of("env", "PYTHONPATH=bindings/python", library, opt.python, script)
  local lines = { { "Size", "Implementation", "Time (us)", "Ratio to cuBLAS", "within 2%" } }
  local cublas_us
  for size, impl, time in output:gmatch "(%d+) (%S+) ok (%S+)" do
    if impl == "cublas" then
      cublas_us = time
    end
    local ratio = time / cublas_us
    local met = impl == "torch_mm" and verdict(math.abs(ratio - 1) <= 0.02) or ""
    table.insert(lines, { size, impl, ("%.2f"):format(time), ("%.3f"):format(ratio), met })
  end
  return lines
end
