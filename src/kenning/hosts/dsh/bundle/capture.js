// Send a conversation's records to the server as they happen.
//
// Each batch first leaves a slip that says where DSH's own log has it. If the batch does not arrive the slip stays,
// and the server reads the records from the log later. No text is copied anywhere.

import { randomUUID } from 'node:crypto'
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout } from 'node:timers/promises'
import { folderOf } from './folder.js'
import { warn } from './messages.js'
import { setting } from './settings.js'

const SEND_MS = 10_000
const EXIT_MS = 800

/**
 * @param {any} ctx
 * @param {import('./server.js').Server} server
 * @returns {() => Promise<unknown>} waits for what is on its way
 */
export function capture(ctx, server) {
  /** @type {WeakMap<object, {batch: any[], held: any[], calls: Map<string, any>}>} */
  const states = new WeakMap()
  /** @type {Set<Promise<void>>} */
  const underWay = new Set()
  const closing = new AbortController()
  let queue = Promise.resolve()
  let failedAt = 0
  let warned = false

  /**
   * @param {any} session
   * @param {object} fields
   * @returns {string | undefined} its path, unless it could not be written
   */
  function leaveSlip(session, fields) {
    try {
      const [folder, name] = [join(server.home, 'pending'), `${Date.now()}-${randomUUID()}`]
      const log = ctx.get('sessionPersistence')?.locate?.(session.header)?.path
      mkdirSync(folder, { recursive: true, mode: 0o700 })
      // What is said while capture is off must not be kept once it is on again.
      const capture = setting(server.home, 'capture', 'true')
      writeFileSync(join(folder, name), JSON.stringify({ ...fields, log, capture }))
      renameSync(join(folder, name), join(folder, `${name}.json`))
      return join(folder, `${name}.json`)
    } catch {
      return undefined // The live delivery may still work.
    }
  }

  /**
   * @param {any} session
   * @param {{batch: any[]}} state
   */
  async function deliver(session, state) {
    const folder = await folderOf(session) // Known by now, so the slip is on disk before DSH does anything else.
    const [events, queuedAt] = [state.batch.splice(0), Date.now()]
    const { id, origin, parentSession } = session.header
    const about = { host: 'dsh', folder, header: { id, origin, parentSession } }
    const slip = leaveSlip(session, { ...about, seqs: events.map((event) => event.seq) })
    await (queue = queue.then(async () => {
      if (slip && failedAt > queuedAt) return // It waited behind one that failed.
      try {
        await server.tell(
          'capture',
          { ...about, events },
          AbortSignal.any([closing.signal, AbortSignal.timeout(SEND_MS)]),
        )
        if (slip) rmSync(slip, { force: true })
      } catch (error) {
        failedAt = Date.now()
        if (!slip && !warned) warn(`part of this conversation could not be kept: ${error.message}`)
        warned ||= !slip
      }
    }))
  }

  ctx.on('session/event', (session, event) => {
    if (!states.has(session)) states.set(session, { batch: [], held: [], calls: new Map() })
    const state = states.get(session)
    const idle = state.batch.length === 0
    if (event.type === 'tool/call') {
      state.calls.set(event.data.callId, event) // It travels with its result.
    } else if (event.type === 'tool/result' && state.calls.has(event.data.message.toolCallId)) {
      state.batch.push(state.calls.get(event.data.message.toolCallId), event)
      state.calls.delete(event.data.message.toolCallId)
    } else if (event.type === 'user/message' || event.type === 'assistant/message') {
      const { stream, ...data } = event.data // The stream repeats the message, token by token.
      state.batch.push(...state.held.splice(0), { ...event, data })
    } else if (event.type === 'turn/start') {
      state.held.push(event) // It travels with the turn's first message, before which there may be no session to mark.
    } else if (event.type === 'session/title' && !session.requestHeader()) {
      state.held.push(event) // So does a title that comes before it.
    } else if (['turn/end', 'session/title', 'goal/change'].includes(event.type)) {
      state.batch.push(...state.held.splice(0), event)
    }
    if (idle && state.batch.length) {
      const delivery = deliver(session, state)
        .catch(() => {})
        .finally(() => underWay.delete(delivery))
      underWay.add(delivery)
    }
  })

  ctx.effect(() => async () => {
    await Promise.race([Promise.all(underWay), setTimeout(EXIT_MS, undefined, { ref: false })])
    closing.abort()
  })
  return () => Promise.all(underWay)
}
