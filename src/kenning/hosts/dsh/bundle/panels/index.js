// Where each panel goes in DSH's page. A slot or a service that this DSH lacks costs only the part that needs it.

import { start } from './api.js'
import { NearlyFull } from './context.js'
import { ctx, placed, t } from './dsh.js'
import { Recall, TAB } from './given.js'
import { Icon } from './parts.js'
import { Pill } from './pill.js'
import { Receipt } from './receipts.js'
import { followCommands, Relay } from './relay.js'
import { Settings } from './settings.js'
import { PANEL, Studio } from './studio.js'
import { Welcome } from './welcome.js'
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
  put('sidebar.panellist', { id: PANEL, order: 30, label: () => t('memory') }, Icon)
  put('conversation.composer.dock', { id: 'kenning', order: 50 }, Pill)
  put('conversation.input.left', { id: 'kenning-relay', order: 50 }, Relay)
  put('conversation.input.dock', { id: 'kenning-welcome', order: -20 }, Welcome)
  put('conversation.input.dock', { id: 'kenning-full', order: -10 }, NearlyFull)
  put('conversation.chat.turnTail', { id: 'kenning-receipt', order: 50 }, Receipt)
  put('settings.section', { id: 'kenning', order: 60, label: () => t('memory') }, Settings)
  put('sidebar.right.pane.tab', { key: TAB }, Recall)
  put('sidebar.right.pane.tab.title', { key: TAB }, () => t('recall'))
  ctx.inject(['sidebarRightTabs'], (scope) => {
    const title = () => t('recall')
    const guide = [{ id: TAB, order: 60, title, description: () => t('recall.about'), icon: Icon }]
    scope.effect(() => scope.sidebarRightTabs.register({ id: TAB, kind: TAB, title, guide }))
  })
  followCommands()
}

/**
 * @param {string} name the slot, which is waited for
 * @param {object} options
 * @param {Function} component
 */
function put(name, options, component) {
  ctx.slots.inject(name, () => {
    placed.add(name)
    return ctx.slots.register({ name, locale: 'kenning', ...options }, component)
  })
}
