// Where each panel goes in DSH's page. A slot or a service that this DSH lacks costs only the part that needs it.

import { start } from './api.js'
import { ctx, h, t } from './dsh.js'
import { Icon } from './parts.js'
import { Pill } from './pill.js'
import { PANEL, Studio } from './studio.js'
import { en, zh } from './words.js'

export function mount() {
  ctx.effect(() => ctx.locale.register('kenning', { en, zh }))
  ctx.effect(() => {
    const href = new URL('style.css', import.meta.url).href
    const link = document.head.appendChild(Object.assign(document.createElement('link'), { rel: 'stylesheet', href }))
    return () => link.remove()
  })
  start().catch(() => {}) // The pill meets the same trouble, and shows it.

  put('main', { key: PANEL }, Studio)
  put('sidebar.panellist', { id: PANEL, order: 30, label: () => t('memory') }, ({ size }) => h(Icon, { size }))
  put('conversation.composer.dock', { id: 'kenning', order: 50 }, Pill)
}

/**
 * @param {string} name the slot, which is waited for
 * @param {object} options
 * @param {Function} component
 */
function put(name, options, component) {
  ctx.slots.inject(name, () => ctx.slots.register({ name, locale: 'kenning', ...options }, component))
}
