// What the panels borrow from DSH. `client.js` fills it in before it loads any of them.

/** @type {any} DSH's plugin context. */
export let ctx
/** @type {any} */
export let React
/** @type {(type: any, props?: object | null, ...children: any[]) => any} */
export let h
/** @type {(node: any, parent: Element) => any} */
export let createPortal
/** @type {any} DSH's own buttons, switches and inputs. */
export let ui
/** @type {(key: string, values?: object) => string} One of `words.js`, in DSH's language. */
export let t
/** @type {Set<string>} Those of our slots that this DSH has. */
export const placed = new Set()

/**
 * @param {any} context
 * @param {(name: string) => any} require
 */
export function adopt(context, require) {
  ctx = context
  React = require('react')
  h = React.createElement
  createPortal = require('react-dom').createPortal
  ui = require('@deepseek-ai/dsh-client-ui-primitives')
  t = ctx.locale.bind('kenning')
}

/** @returns {string} */
export const language = () => ctx.locale.getLocale().active

/**
 * @param {string} sessionId DSH's
 * @returns {string} Kenning's name for that conversation
 */
export const nameOf = (sessionId) => `dsh-${encodeURIComponent(sessionId)}`

/**
 * Run a slash command as if it were typed, and leave the draft alone.
 * @param {string} sessionId
 * @param {string} line
 */
export async function command(sessionId, line) {
  const result = await ctx.get('sessions').binding(sessionId).session.command(line)
  if (!result.ok) throw new Error(result.error.message)
  if (!result.value.matched) throw new Error(t('command.missing', { line }))
}
