// Kenning's DSH plugin. It reports what happens and appends what the server answers; every decision is the server's.

import { writeFileSync } from 'node:fs'
import { capture } from './capture.js'
import { enforceChoices } from './choices.js'
import { compaction } from './compaction.js'
import { guard } from './guard.js'
import { handoff } from './handoff.js'
import { lendModel } from './lending.js'
import { warn } from './messages.js'
import { mountServers } from './mounts.js'
import { Offers } from './offers.js'
import { proxy } from './proxy.js'
import { recall } from './recall.js'
import { registerContinue } from './resuming.js'
import { Server } from './server.js'
import { registerSkills } from './skills.js'
import { registerTools } from './tools.js'

export const name = 'kenning'

const ACTIVE = Symbol.for('kenning.active')
/** DSH's services that Kenning can do without, and what is lost with each. */
const OPTIONAL = {
  tools: 'the memory tools',
  skills: 'the memory skills',
  llm: 'lending its model to distil memories',
  sessionPersistence: 'catching up after the server was down',
}

/** @param {any} ctx DSH's plugin context */
export function apply(ctx) {
  if (globalThis[ACTIVE]) return // Installed twice, as a bundle and as a patch row.
  globalThis[ACTIVE] = true
  ctx.effect(() => () => delete globalThis[ACTIVE])

  const server = new Server()
  const offers = new Offers(ctx, server)
  const delivered = capture(ctx, server)
  compaction(ctx, server, delivered) // Before recall, which then sees what the index holds.
  recall(ctx, server)
  handoff(ctx, server, delivered)
  guard(ctx)
  enforceChoices(ctx, offers)
  ctx.inject(['llm'], (scope) => lendModel(scope, server))
  ctx.inject(['tools'], (scope) => registerTools(scope, server))
  ctx.inject(['commands'], (scope) => registerContinue(scope, server))
  ctx.inject(['skills'], (scope) => registerSkills(scope, server, offers))
  ctx.inject(['webServer', 'connection'], (scope) => proxy(scope, server))

  let checked = false
  ctx.on('agent/created', () => {
    server.warmUp()
    for (const [service, loss] of checked ? [] : Object.entries(OPTIONAL)) {
      if (!ctx.get(service)) warn(`this profile has no "${service}" service, so it runs without ${loss}.`)
    }
    checked = true
  })
  mountServers(ctx, server)

  // DSH skips a plugin that it cannot load and still exits 0, so `kenning setup` and `doctor` ask for a sign of life.
  if (process.env.KENNING_PROBE) writeFileSync(process.env.KENNING_PROBE, 'loaded')
}
